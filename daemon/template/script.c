/* A small scanner for shell syntax, which tracks quotes, substitutions, comments and here-documents. */
#include "template/script.h"

#include "base/text.h"
#include "template/interpreters.h"
#include "template/placeholder.h"

typedef enum Context {
    IN_COMMANDS,
    IN_PARENTHESES,
    IN_BACKTICKS,
    IN_SINGLE_QUOTES,
    IN_DOUBLE_QUOTES,
    IN_ARITHMETIC,
    IN_COMMENT,
} Context;

/* Where a placeholder cannot stand, however it is quoted. */
typedef enum Obstacle {
    OBSTACLE_NONE,
    OBSTACLE_DOCUMENT,
    OBSTACLE_ARITHMETIC,
    OBSTACLE_PREFIX,
    OBSTACLE_COMMENT, /* only for an appended placeholder */
} Obstacle;

typedef struct Scan {
    const char *script, *at;
    PlaceholderSyntax syntax;
    Buffer contexts;       /* a stack of Context, a byte each */
    Buffer rewritten;      /* the script so far, with its placeholders moved out of quotes */
    bool document_follows; /* a here-document starts on the next line */
    bool in_document;      /* the scanner does not look for its end, so later placeholders are refused too */

    Slice word, previous_word;      /* how the last two words begin, up to any quote */
    const Interpreter *interpreter; /* the last that the script has named */

    Placeholder misplaced; /* the first inside quotes, or the one that met the obstacle */
    Obstacle obstacle;
    const Interpreter *risk; /* the program that might run a misplaced placeholder as code */
} Scan;

static const char word_breaks[] = " \t\n;&|()<>`";

static void scan_free(Scan *scan) {
    buffer_free(&scan->contexts);
    buffer_free(&scan->rewritten);
}

static Context current(const Scan *scan) {
    return scan->contexts.size ? (Context)scan->contexts.data[scan->contexts.size - 1] : IN_COMMANDS;
}

static bool in_quotes(const Scan *scan) {
    return current(scan) == IN_SINGLE_QUOTES || current(scan) == IN_DOUBLE_QUOTES;
}

static void copy(Scan *scan, size_t length) {
    buffer_add(&scan->rewritten, scan->at, length);
    scan->at += length;
}

static bool enter(Scan *scan, const char *opener, Context context) {
    if (!starts_with(scan->at, opener))
        return false;
    buffer_add_char(&scan->contexts, (char)context);
    copy(scan, strlen(opener));
    return true;
}

static bool leave(Scan *scan) {
    static const char closers[] = {
        [IN_PARENTHESES] = ')',   [IN_BACKTICKS] = '`',  [IN_SINGLE_QUOTES] = '\'',
        [IN_DOUBLE_QUOTES] = '"', [IN_ARITHMETIC] = ')', [IN_COMMENT] = '\n',
    };
    Context context = current(scan);

    if (*scan->at != closers[context])
        return false;
    buffer_resize(&scan->contexts, scan->contexts.size - 1);
    if (context != IN_COMMENT)
        copy(scan, 1);
    return true;
}

static Obstacle obstacle_here(const Scan *scan, bool appended) {
    Context context = current(scan);
    bool glued = scan->at > scan->script && strchr("$\\", scan->at[-1]);

    if (scan->in_document)
        return OBSTACLE_DOCUMENT;
    if (memchr(buffer_text(&scan->contexts), IN_ARITHMETIC, scan->contexts.size))
        return OBSTACLE_ARITHMETIC;
    if (context == IN_COMMENT)
        return appended ? OBSTACLE_COMMENT : OBSTACLE_NONE;
    return glued && context != IN_SINGLE_QUOTES ? OBSTACLE_PREFIX : OBSTACLE_NONE;
}

/* Closes the quotes before the placeholder and opens them after it, but leaves no empty pair. */
static void move_out_of_quotes(Scan *scan, size_t length) {
    char quote = current(scan) == IN_SINGLE_QUOTES ? '\'' : '"';
    Buffer *rewritten = &scan->rewritten;

    if (rewritten->data[rewritten->size - 1] == quote &&
        (rewritten->size < 2 || !strchr("$\\", rewritten->data[rewritten->size - 2])))
        buffer_resize(rewritten, rewritten->size - 1);
    else
        buffer_add_char(rewritten, quote);
    copy(scan, length);
    if (*scan->at == quote) {
        buffer_resize(&scan->contexts, scan->contexts.size - 1);
        scan->at++;
    } else {
        buffer_add_char(rewritten, quote);
    }
}

static void scan_placeholder(Scan *scan, Placeholder placeholder, bool appended) {
    size_t length = (size_t)(placeholder.end - placeholder.start);

    scan->obstacle = obstacle_here(scan, appended);
    if (scan->obstacle) {
        scan->misplaced = placeholder;
        scan->risk = scan->obstacle == OBSTACLE_ARITHMETIC ? nullptr : scan->interpreter;
    } else if (in_quotes(scan)) {
        bool is_alone = scan->word.data == placeholder.start - 1 && *placeholder.end == *scan->word.data;
        if (!scan->misplaced.start)
            scan->misplaced = placeholder;
        if (!scan->risk)
            scan->risk = interpreter_of_argument(scan->interpreter, scan->previous_word, is_alone);
        move_out_of_quotes(scan, length);
    } else {
        copy(scan, length);
    }
}

static void begin_word(Scan *scan) {
    const char *end = scan->at;

    while (*end && !strchr(word_breaks, *end) && !strchr("'\"", *end))
        end++;
    scan->previous_word = scan->word;
    scan->word = (Slice){scan->at, (size_t)(end - scan->at)};

    const Interpreter *named = interpreter_named(scan->word);
    /* In `ssh host python3 x.py "{}"`, ssh is the one that matters. */
    if (named && !(scan->interpreter && scan->interpreter->takes_every_argument))
        scan->interpreter = named;
    /* This interpreter may get the earlier text through a pipe or a variable. */
    if (named && scan->misplaced.start && !scan->risk)
        scan->risk = named;
}

static bool enter_substitution(Scan *scan) {
    if (starts_with(scan->at, "$(("))
        return enter(scan, "$(", IN_ARITHMETIC);
    return enter(scan, "$(", IN_PARENTHESES) || enter(scan, "`", IN_BACKTICKS);
}

static void scan_commands(Scan *scan) {
    bool starts_word = scan->at == scan->script || strchr(" \t\n;&|(", scan->at[-1]);

    if (!strchr(word_breaks, *scan->at) && (scan->at == scan->script || strchr(word_breaks, scan->at[-1])))
        begin_word(scan);
    if (enter(scan, "'", IN_SINGLE_QUOTES) || enter(scan, "\"", IN_DOUBLE_QUOTES) ||
        enter(scan, "(", IN_PARENTHESES) || (starts_word && enter(scan, "#", IN_COMMENT)))
        return;
    if (starts_with(scan->at, "<<") &&
        !memchr(buffer_text(&scan->contexts), IN_ARITHMETIC, scan->contexts.size))
        scan->document_follows = true;
    if (*scan->at == '\n' && scan->document_follows)
        scan->in_document = true;
    copy(scan, 1);
}

static void scan_next(Scan *scan) {
    Context context = current(scan);
    bool literal = context == IN_SINGLE_QUOTES || context == IN_COMMENT;

    if (leave(scan) || (!literal && enter_substitution(scan)))
        return;
    if (!literal && scan->at[0] == '\\' && scan->at[1] && scan->at[1] != '{')
        copy(scan, 2);
    else if (literal || context == IN_DOUBLE_QUOTES)
        copy(scan, 1);
    else
        scan_commands(scan);
}

/* Whether an appended item would be run as a command, not passed to one. */
static bool ends_between_commands(const char *script, const char *appended) {
    size_t length = strlen(script) - strlen(" ") - strlen(appended);

    return length == 0 || (strchr(";&|", script[length - 1]) && (length < 2 || script[length - 2] != '\\'));
}

static char *remedy(const Scan *scan, const char *placeholder) {
    if (scan->risk)
        return interpreter_advice(scan->risk, placeholder);
    if (scan->obstacle == OBSTACLE_DOCUMENT)
        return xasprintf("begin the script with item=%s; and use ${item} there, with no quotes around the "
                         "document's delimiter",
                         placeholder);
    if (scan->obstacle == OBSTACLE_ARITHMETIC)
        return xasprintf("use expr, as in: $(expr %s + 1)", placeholder);
    if (scan->obstacle == OBSTACLE_PREFIX)
        return xasprintf("put that character in single quotes, as in: '%c'%s", scan->misplaced.start[-1],
                         placeholder);

    AUTO_FREE char *rewritten = quoted(buffer_text(&scan->rewritten));
    if (scan->syntax.replace)
        return xasprintf("give -I a text that occurs nowhere else, or write: --shell %s", rewritten);
    return xasprintf("for plain braces put a space between them, and otherwise write: --shell %s", rewritten);
}

static char *describe_problem(const Scan *scan) {
    static const char *const rules[] = {
        [OBSTACLE_NONE] = "is quoted for you and must stand outside quotes",
        [OBSTACLE_DOCUMENT] = "cannot stand in or after a here-document",
        [OBSTACLE_ARITHMETIC] = "cannot stand in arithmetic, where the shell would evaluate the item",
        [OBSTACLE_PREFIX] = "cannot stand right after $ or a backslash",
        [OBSTACLE_COMMENT] = "cannot stand in a comment",
    };
    Placeholder misplaced = scan->misplaced;
    AUTO_FREE char *name = xasprintf("%.*s", (int)(misplaced.end - misplaced.start), misplaced.start);
    /* With columns, {} is several words, which neither a variable nor one argument can take. So suggest
     * {1}. */
    bool is_several =
        scan->syntax.has_columns && !scan->syntax.replace && !misplaced.column && !misplaced.is_number;
    AUTO_FREE char *one_word = is_several ? xasprintf("{1%s", name + 1) : xstrdup(name);
    AUTO_FREE char *advice = remedy(scan, one_word);

    return xasprintf("%s %s; %s", name, rules[scan->obstacle], advice);
}

char *script_check(const char *script, PlaceholderSyntax syntax, bool appended) {
    CLEANUP(scan_free) Scan scan = {.script = script, .at = script, .syntax = syntax};
    Placeholder next = placeholder_find(script, script, syntax);

    while (*scan.at && !scan.obstacle) {
        if (scan.at != next.start) {
            scan_next(&scan);
            /* The text of -I can begin in the middle of a token, such as \x or $(. */
            if (next.start && scan.at > next.start)
                scan.at = next.start;
            continue;
        }
        scan_placeholder(&scan, next, appended);
        next = placeholder_find(script, next.end, syntax);
    }
    if (appended && (scan.misplaced.start || ends_between_commands(script, placeholder_for_item(syntax))))
        return xasprintf("the item cannot be appended to this script; write %s where it belongs",
                         placeholder_for_item(syntax));
    return scan.misplaced.start ? describe_problem(&scan) : nullptr;
}

void script_split(Words *words, const char *script) {
    CLEANUP(scan_free) Scan scan = {.script = script, .at = script};

    while (*scan.at && !scan.in_document) {
        const char *from = scan.at;
        bool was_quoted = in_quotes(&scan);
        scan_next(&scan);
        if (current(&scan) == IN_COMMENT || (strchr("'\"", *from) && was_quoted != in_quotes(&scan)))
            continue;
        if (!was_quoted && strchr(word_breaks, *from))
            buffer_add_char(&words->bytes, '\0');
        else
            buffer_add(&words->bytes, from, (size_t)(scan.at - from));
    }
    buffer_add_char(&words->bytes, '\0');
}

/* Where a byte of a script stands. */
typedef struct Place {
    size_t depth;
    bool breaks_word;
} Place;

static Place *find_places(const char *script) {
    CLEANUP(scan_free) Scan scan = {.script = script, .at = script};
    Place *places = xcalloc(strlen(script) + 1, sizeof *places);

    while (*scan.at) {
        const char *from = scan.at;
        Place place = {scan.contexts.size,
                       *from == '`' ? current(&scan) == IN_BACKTICKS : strchr(word_breaks, *from) != nullptr};
        scan_next(&scan);
        for (; from < scan.at; from++)
            places[from - script] = place;
    }
    return places;
}

static bool continues_word(Place place, size_t depth) {
    return place.depth > depth || (place.depth == depth && !place.breaks_word);
}

void script_cut_at_placeholders(Words *pieces, const char *script, PlaceholderSyntax syntax) {
    AUTO_FREE Place *places = find_places(script);
    AUTO_FREE bool *is_in_word = xcalloc(strlen(script) + 1, sizeof *is_in_word);

    FOR_EACH_PLACEHOLDER(placeholder, script, syntax) {
        size_t at = (size_t)(placeholder.start - script), end = (size_t)(placeholder.end - script);
        size_t depth = places[at].depth;
        if (is_in_word[at] || placeholder.is_number)
            continue;
        while (at > 0 && continues_word(places[at - 1], depth))
            at--;
        for (; at < end || (script[at] && continues_word(places[at], depth)); at++)
            is_in_word[at] = true;
    }
    for (size_t at = 0; script[at]; at++) {
        if (is_in_word[at] != (at > 0 && is_in_word[at - 1]))
            buffer_add_char(&pieces->bytes, '\0');
        buffer_add_char(&pieces->bytes, script[at]);
    }
    buffer_add_char(&pieces->bytes, '\0');
}

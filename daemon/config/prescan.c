/* A small tokenizer that reports mistakes, and edits the text in place without changing line numbers. */
#include "config/prescan.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"

constexpr int NESTING_MAX = 16;
constexpr int GROUP_SIZE_MAX = 1100; /* libconfig compares each name with all before it */

typedef struct Bracket {
    char symbol;
    int line;
} Bracket;

typedef struct Scan {
    char *at;
    int line;
    char *previous; /* the start of the last token */
    int previous_line;
    Bracket open[NESTING_MAX];
    int depth;
    int settings[NESTING_MAX + 1]; /* so far, at each depth */
    ConfigError *error;
} Scan;

bool config_fail(ConfigError *error, int line, const char *format, ...) {
    Buffer message = {};
    va_list arguments;

    if (error->message)
        return false;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    *error = (ConfigError){line, buffer_release(&message)};
    return false;
}

static bool follows(const Scan *scan, const char *symbols) {
    return scan->previous && strchr(symbols, *scan->previous);
}

/* Comments are blanked, so that libconfig and this scan cannot disagree about where one ends. */
static void blank(Scan *scan, size_t length) {
    for (; length > 0; length--, scan->at++) {
        scan->line += *scan->at == '\n';
        *scan->at = *scan->at == '\n' ? '\n' : ' ';
    }
}

static bool scan_block_comment(Scan *scan) {
    const char *end = strstr(scan->at + 2, "*/");

    if (!end)
        return config_fail(scan->error, scan->line, "this comment is never closed; add */");
    blank(scan, (size_t)(end + 2 - scan->at));
    return true;
}

static bool scan_string(Scan *scan) {
    if (follows(scan, "\""))
        return config_fail(scan->error, scan->line,
                           "two strings stand side by side; put a comma between them");
    for (scan->at++; *scan->at != '"'; scan->at++) {
        if (*scan->at == '\n')
            return config_fail(scan->error, scan->line, "this string is not closed on its line; add a \"");
        if (starts_with(scan->at, "\\x00") || starts_with(scan->at, "\\X00"))
            return config_fail(scan->error, scan->line, "a string cannot hold \\x00");
        if (scan->at[0] == '\\' && scan->at[1] != '\n')
            scan->at++;
    }
    scan->at++;

    /* libconfig would refuse a misplaced string too, but would leak its memory. */
    bool in_list = scan->depth > 0 && scan->open[scan->depth - 1].symbol != '{';
    if (!follows(scan, in_list ? ",[(" : "=:"))
        return config_fail(scan->error, scan->line,
                           "a string cannot stand here; write name = \"text\"; or [\"a\", \"b\"]");
    return true;
}

static bool scan_number(Scan *scan) {
    const char *start = scan->at, *digits = start + (*start == '-' || *start == '+');
    char *end = nullptr;

    scan->at += 1 + strspn(scan->at + 1, follows(scan, "=:") ? "0123456789.," : "0123456789.");
    while (scan->at[-1] == ',')
        scan->at--;
    const char *unit = scan->at + strspn(scan->at, " \t");
    size_t unit_length = strspn(unit, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_%");
    const char *after_unit = unit + unit_length + strspn(unit + unit_length, " \t");
    int length = (int)(scan->at - start);

    if (!follows(scan, "=:,[(") && (*after_unit == '=' || *after_unit == ':'))
        return config_fail(scan->error, scan->line, "a name must begin with a letter");
    if (unit_length > 0 && *after_unit != '=' && *after_unit != ':') {
        length = (int)(unit + unit_length - start);
        return config_fail(scan->error, scan->line,
                           "%.*s is not a plain number; with a unit it needs quotes: \"%.*s\"", length, start,
                           length, start);
    }
    if (memchr(start, ',', (size_t)length))
        return config_fail(scan->error, scan->line, "write %.*s without a comma, or with a decimal point",
                           length, start);
    if (digits[0] == '0' && isdigit((unsigned char)digits[1]))
        return config_fail(scan->error, scan->line, "write %.*s without the leading zero", length, start);
    long long value = strtoll(start, &end, 10);
    if (*end != '.' && (value > INT32_MAX || value < INT32_MIN))
        return config_fail(scan->error, scan->line, "%.*s is too large; a number is at most %d", length,
                           start, INT32_MAX);
    return true;
}

static bool scan_name(Scan *scan) {
    const char *start = scan->at;

    while (isalnum((unsigned char)*scan->at) || (*scan->at && strchr("_-*", *scan->at)))
        scan->at++;
    int length = (int)(scan->at - start);
    char next = scan->at[strspn(scan->at, " \t\r\n\u00a0")];
    bool boolean =
        (length == 4 && !strncasecmp(start, "true", 4)) || (length == 5 && !strncasecmp(start, "false", 5));

    if (follows(scan, "=:[") && !boolean && next != '=')
        return config_fail(scan->error, scan->line, "text needs double quotes: \"%.*s\"", length, start);
    if (follows(scan, "=:") && !boolean)
        return config_fail(scan->error, scan->previous_line, "a value is missing after the =");
    if (!boolean && !strchr("=:#/", next))
        return config_fail(scan->error, scan->line, "%.*s needs an = and then a value", length, start);
    return true;
}

static bool scan_bracket(Scan *scan) {
    static const char openers[] = "{[(", closers[] = "}])";
    char symbol = *scan->at++;

    if (strchr(openers, symbol)) {
        if (scan->depth == NESTING_MAX)
            return config_fail(scan->error, scan->line, "brackets are nested more than %d deep", NESTING_MAX);
        if (symbol == '[' && !follows(scan, "=:,(["))
            return config_fail(scan->error, scan->line, "there are no [sections]; write name = { ... };");
        scan->open[scan->depth++] = (Bracket){symbol, scan->line};
        scan->settings[scan->depth] = 0;
        return true;
    }
    if (scan->depth == 0)
        return config_fail(scan->error, scan->line, "this %c closes nothing", symbol);
    Bracket open = scan->open[--scan->depth];
    if (strchr(openers, open.symbol) - openers != strchr(closers, symbol) - closers)
        return config_fail(scan->error, scan->line, "this %c does not match the %c on line %d", symbol,
                           open.symbol, open.line);
    if (follows(scan, ","))
        *scan->previous = ' ';
    return true;
}

static bool scan_symbol(Scan *scan) {
    if (strchr("=:", *scan->at) && ++scan->settings[scan->depth] > GROUP_SIZE_MAX)
        return config_fail(scan->error, scan->line,
                           "this group has too many settings; there can be 1000 pools at most");
    if (strchr("=:;,", *scan->at)) {
        scan->at++;
        return true;
    }
    if (*scan->at == '@')
        return config_fail(scan->error, scan->line,
                           "@include is not supported; keep all settings in this file");
    if (*scan->at == '\'' || starts_with(scan->at, "\u201c") || starts_with(scan->at, "\u201d") ||
        starts_with(scan->at, "\u2018") || starts_with(scan->at, "\u201e"))
        return config_fail(scan->error, scan->line, "text needs plain double quotes, \"like this\"");

    uint32_t code_point = 0;
    if (utf8_decode(scan->at, strnlen(scan->at, 4), &code_point) == 0)
        return config_fail(scan->error, scan->line, "the byte 0x%02x is not UTF-8", code_point & 0xff);
    if (isgraph((unsigned char)*scan->at))
        return config_fail(scan->error, scan->line, "%c cannot stand outside double quotes", *scan->at);
    return config_fail(scan->error, scan->line, "the character U+%04X cannot stand outside double quotes",
                       code_point);
}

static bool scan_token(Scan *scan) {
    unsigned char c = (unsigned char)*scan->at;

    if (c == '"')
        return scan_string(scan);
    if (isdigit(c) || (strchr("+-.", c) && isdigit((unsigned char)scan->at[1])))
        return scan_number(scan);
    if (isalpha(c))
        return scan_name(scan);
    return strchr("{}[]()", c) ? scan_bracket(scan) : scan_symbol(scan);
}

static bool scan_next(Scan *scan) {
    if (starts_with(scan->at, "/*"))
        return scan_block_comment(scan);
    if (*scan->at == '#' || starts_with(scan->at, "//")) {
        blank(scan, strcspn(scan->at, "\n"));
    } else if (isspace((unsigned char)*scan->at)) {
        blank(scan, 1);
    } else if (starts_with(scan->at, "\ufeff") || starts_with(scan->at, "\u00a0")) {
        blank(scan, *scan->at == "\ufeff"[0] ? 3 : 2); /* a byte order mark; a space pasted from a web page */
    } else {
        char *token = scan->at;
        if (!scan_token(scan))
            return false;
        scan->previous = token;
        scan->previous_line = scan->line;
    }
    return true;
}

bool prescan_prepare(Buffer *text, ConfigError *error) {
    if (strlen(buffer_text(text)) != text->size)
        return config_fail(error, 0, "it holds NUL bytes, as UTF-16 does; save it as UTF-8");
    buffer_add_char(text, '\n');
    for (char *at = text->data; (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? ' ' : '\n';

    Scan scan = {.at = text->data, .line = 1, .error = error};
    while (*scan.at)
        if (!scan_next(&scan))
            return false;
    if (scan.depth > 0)
        return config_fail(error, scan.open[scan.depth - 1].line, "this %c is never closed",
                           scan.open[scan.depth - 1].symbol);
    return true;
}

void prescan_explain(const Buffer *text, int line, ConfigError *error) {
    const char *start = text->data;

    for (int at = 1; at < line && strchr(start, '\n'); at++)
        start = strchr(start, '\n') + 1;
    start += strspn(start, " ");
    size_t length = strcspn(start, "\n");
    while (length > 0 && start[length - 1] == ' ')
        length--;
    if (length == 0)
        config_fail(error, 0, "it ends in the middle of a setting; each is written name = value;");
    else
        config_fail(error, line, "cannot make sense of `%.*s`; each setting is written name = value;",
                    (int)MIN(length, 80), start);
}

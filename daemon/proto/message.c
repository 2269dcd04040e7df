/* Loads a message by lifting the verbatim values out of its text, parsing the rest with jansson, and putting
 * the values back into the tree. When a message is written, their text is copied unchanged. */
#include "proto/message.h"

#include "proto/scan.h"

/* In jansson's tree, a verbatim value is an array of two strings: a mark and the text. The marks are invalid
 * UTF-8, so no input can imitate one. */
static const char VALUE_MARK[] = "\xfe", LIST_MARK[] = "\xff";

constexpr int CONTAINER_WEIGHT = 4; /* an object or an array counts as this many values in Loading.values */

static json_t *marked(const char *mark, Slice text) {
    json_t *pair = json_array();

    json_array_append_new(pair, json_string_nocheck(mark));
    json_array_append_new(pair, json_stringn_nocheck(text.size > 0 ? text.data : "", text.size));
    return pair;
}

static bool has_mark(const json_t *value, const char *mark) {
    const char *first = json_string_value(json_array_get(value, 0));

    return first && streq(first, mark);
}

json_t *verbatim_new(Slice text) {
    return marked(VALUE_MARK, text);
}

json_t *verbatim_list_new(Slice lines) {
    return marked(LIST_MARK, lines);
}

Slice verbatim_text(const json_t *value) {
    const json_t *text =
        has_mark(value, VALUE_MARK) || has_mark(value, LIST_MARK) ? json_array_get(value, 1) : nullptr;

    return (Slice){json_string_value(text), json_string_length(text)};
}

/* Returns the mark for a member of this name, or NULL if such a member is not kept verbatim. */
static const char *mark_for(Slice name) {
    if (slice_is(name, "payload") || slice_is(name, "result"))
        return VALUE_MARK;
    return slice_is(name, "payloads") || slice_is(name, "results") ? LIST_MARK : nullptr;
}

static json_t *lift_value(Scanner *scanner, const char *mark) {
    AUTO_BUFFER Buffer text = {};
    Slice value;

    if (mark == LIST_MARK && scan_char(scanner, ']'))
        return marked(mark, slice_of(&text));
    do {
        if (!scan_value(scanner, &value))
            return nullptr;
        add_on_one_line(&text, value);
        buffer_add(&text, "\n", mark == LIST_MARK);
    } while (mark == LIST_MARK && scan_char(scanner, ','));
    scanner->problem = "expected a comma or a closing bracket";
    return mark == VALUE_MARK || scan_char(scanner, ']') ? marked(mark, slice_of(&text)) : nullptr;
}

/* Skips a string whose opening quote has been read, and returns its raw contents. The string is not validated
 * here, because jansson does that later. */
static Slice skip_string(Scanner *scanner) {
    const char *first = scanner->at, *at = first;

    while (at < scanner->end && *at != '"')
        at += *at == '\\' && at + 1 < scanner->end ? 2 : 1;
    scanner->at = at + (at < scanner->end);
    return (Slice){first, (size_t)(at - first)};
}

/* Copies `text` to `rest`, but moves each verbatim value to the array `lifted` and writes its index in its
 * place. Returns NULL, or an error message for the caller to free. */
static char *lift(Slice text, Loading *loading, Buffer *rest, json_t *lifted) {
    Scanner scanner = scanner_of(text);
    const char *copied = text.data;

    while (scanner.at < scanner.end) {
        char c = *scanner.at++;
        loading->values += c == '{' || c == '[' ? CONTAINER_WEIGHT : c == ',';
        if (loading->values > loading->values_max)
            return xstrdup("it holds too many values");

        Slice name = c == '"' ? skip_string(&scanner) : (Slice){};
        if (!name.data || !scan_char(&scanner, ':'))
            continue;
        const char *mark = mark_for(name), *start = scanner.at;
        loading->values++;
        if (!mark || (mark == LIST_MARK && !scan_char(&scanner, '[')))
            continue;
        buffer_add(rest, copied, (size_t)(start - copied));
        buffer_printf(rest, "%zu ", json_array_size(lifted));
        if (json_array_append_new(lifted, lift_value(&scanner, mark)) < 0)
            return xasprintf("in its %.*s, %s", (int)name.size, name.data, scanner.problem);
        copied = scanner.at;
    }
    buffer_add(rest, copied, (size_t)(scanner.end - copied));
    return nullptr;
}

/* Replaces the indexes that lift() left in the tree with the verbatim values that they stand for.
 * Returns how many it replaced. */
static size_t put_back(json_t *tree, const json_t *lifted) {
    size_t count = 0;
    const char *name = nullptr;
    json_t *member = nullptr;

    for (size_t i = 0; i < json_array_size(tree); i++)
        count += put_back(json_array_get(tree, i), lifted);
    json_object_foreach(tree, name, member) {
        const char *mark = json_is_integer(member) ? mark_for((Slice){name, strlen(name)}) : nullptr;
        json_t *verbatim = mark ? json_array_get(lifted, (size_t)json_integer_value(member)) : nullptr;
        if (verbatim && has_mark(verbatim, mark))
            count += json_object_set_nocheck(tree, name, verbatim) == 0;
        else
            count += put_back(member, lifted);
    }
    return count;
}

json_t *load_json(Slice text, Loading *loading) {
    AUTO_BUFFER Buffer rest = {};
    json_auto_t *lifted = json_array();
    json_error_t error;

    loading->problem = lift(text, loading, &rest, lifted);
    if (loading->problem)
        return nullptr;

    json_t *value =
        json_loadb(buffer_text(&rest), rest.size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    if (!value)
        loading->problem = xstrdup(error.text);
    if (!value || json_array_size(lifted) == 0 || put_back(value, lifted) == json_array_size(lifted))
        return value;

    /* A number that the sender wrote has been taken for an index. */
    loading->problem =
        xstrdup("a payload or a result has an escape in its name, or a list of them is a number");
    json_decref(value);
    return nullptr;
}

static bool holds_verbatim(json_t *value) {
    const char *name = nullptr;
    json_t *member = nullptr;

    if (verbatim_text(value).data)
        return true;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (holds_verbatim(json_array_get(value, i)))
            return true;
    json_object_foreach(value, name, member)
        if (holds_verbatim(member))
            return true;
    return false;
}

static void add_list(Buffer *out, Slice lines) {
    size_t start = out->size;

    buffer_add_char(out, '[');
    buffer_add(out, lines.data, lines.size - (lines.size > 0));
    buffer_replace(out, start, '\n', ',');
    buffer_add_char(out, ']');
}

static int add_piece(const char *piece, size_t size, void *out) {
    buffer_add(out, piece, size);
    return 0;
}

static void add_name(Buffer *out, const char *name) {
    /* The interface's own member names need no escaping. They bypass jansson, whose encoder is slow to set
     * up. */
    json_auto_t *to_escape =
        name[strspn(name, "abcdefghijklmnopqrstuvwxyz_")] ? json_string_nocheck(name) : nullptr;

    if (to_escape)
        json_dump_callback(to_escape, add_piece, out, JSON_ENCODE_ANY);
    else
        buffer_printf(out, "\"%s\"", name);
    buffer_add_char(out, ':');
}

static void add_container(Buffer *out, json_t *value) {
    const char *name = nullptr, *separator = "";
    json_t *member = nullptr;

    buffer_add_char(out, json_is_array(value) ? '[' : '{');
    for (size_t i = 0; i < json_array_size(value); i++) {
        buffer_add(out, ",", i > 0);
        add_json(out, json_array_get(value, i));
    }
    json_object_foreach(value, name, member) {
        buffer_add_text(out, separator);
        add_name(out, name);
        add_json(out, member);
        separator = ",";
    }
    buffer_add_char(out, json_is_array(value) ? ']' : '}');
}

void add_json(Buffer *out, const json_t *value) {
    Slice verbatim = verbatim_text(value);

    if (has_mark(value, LIST_MARK))
        add_list(out, verbatim);
    else if (verbatim.data)
        buffer_add(out, verbatim.data, verbatim.size);
    else if (holds_verbatim((json_t *)value))
        add_container(out, (json_t *)value);
    else
        json_dump_callback(value, add_piece, out, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

void add_message(Buffer *out, json_t *message) {
    add_json(out, message);
    buffer_add_char(out, '\0');
    json_decref(message);
}

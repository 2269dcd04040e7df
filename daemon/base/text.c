/* Decodes UTF-8, escapes and quotes text, and suggests corrections for mistyped names. */
#include "base/text.h"

#include <ctype.h>

size_t utf8_decode(const char *data, size_t size, uint32_t *code_point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)data;

    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    *code_point = value;
    return value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff) ? 0 : length;
}

size_t utf8_cut(Slice text, size_t size_max) {
    size_t size = MIN(text.size, size_max);

    while (size > 0 && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    return size;
}

char *without_middle(Slice text, size_t size_max) {
    if (text.size <= size_max)
        return xasprintf("%.*s", (int)text.size, text.data);

    size_t head = utf8_cut(text, size_max / 2), tail = text.size - size_max / 2, reach = size_max / 8;
    const char *head_break = memrchr(text.data + head - reach, '\n', reach);
    const char *tail_break = memchr(text.data + tail, '\n', reach);

    if (head_break)
        head = (size_t)(head_break + 1 - text.data);
    if (tail_break)
        tail = (size_t)(tail_break - text.data);
    while (tail < text.size && (text.data[tail] & 0xc0) == 0x80)
        tail++;
    return xasprintf("%.*s[... %zu bytes left out ...]%.*s", (int)head, text.data, tail - head,
                     (int)(text.size - tail), text.data + tail);
}

static bool begins_with(Slice text, const char *prefix) {
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

bool is_utf16(Slice text) {
    return begins_with(text, "\xff\xfe") || begins_with(text, "\xfe\xff");
}

Slice without_byte_order_mark(Slice text) {
    size_t length = begins_with(text, "\ufeff") ? strlen("\ufeff") : 0;

    return (Slice){text.data + length, text.size - length};
}

bool is_text(const char *data, size_t size) {
    for (size_t at = 0, length = 0; at < size; at += length) {
        uint32_t code_point = 0;
        length = utf8_decode(data + at, size - at, &code_point);
        if (length == 0 || code_point == 0)
            return false;
    }
    return true;
}

/* Returns the length in bytes of the first character, or 0 if it needs escaping: malformed UTF-8, a control
 * character, or an invisible character that breaks or reorders a line. */
static size_t printable_length(const char *text) {
    uint32_t c = 0;
    size_t length = utf8_decode(text, strnlen(text, 4), &c);
    bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    bool layout = c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) ||
                  (c >= 0x2066 && c <= 0x2069) || c == 0xfeff;

    return control || layout ? 0 : length;
}

static void add_escaping(Buffer *out, const char *text, const char *also) {
    while (*text) {
        size_t plain = 0;
        while (!*also && text[plain] >= ' ' && text[plain] <= '~')
            plain++;

        size_t length = plain > 0 ? plain : printable_length(text);
        if (length == 1 && strchr(also, *text))
            buffer_add_char(out, '\\');
        if (length > 0)
            buffer_add(out, text, length);
        else if (*text == '\n' || *text == '\t' || *text == '\r')
            buffer_add_text(out, *text == '\n' ? "\\n" : *text == '\t' ? "\\t" : "\\r");
        else
            buffer_printf(out, "\\x%02x", (unsigned char)*text);
        text += MAX(length, 1);
    }
}

void add_escaped(Buffer *out, const char *text) {
    add_escaping(out, text, "");
}

void add_escaped_lines(Buffer *out, const char *text, int indent) {
    AUTO_BUFFER Buffer lines = {};

    buffer_add_text(&lines, text);
    while (lines.size > 0 && strchr("\r\n", lines.data[lines.size - 1]))
        buffer_resize(&lines, lines.size - 1);
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\n"));) {
        size_t length = strlen(line);
        if (length > 0 && line[length - 1] == '\r')
            line[length - 1] = '\0';
        add_escaped(out, line);
        if (rest)
            buffer_printf(out, "\n%*s", indent, "");
    }
}

void add_quoted(Buffer *out, const char *word) {
    bool bare = *word != '\0', printable = true;

    for (const char *at = word; *at && printable;) {
        size_t length = printable_length(at);
        printable = length > 0;
        bare = bare && (length > 1 || isalnum((unsigned char)*at) || strchr("%+,-./:=@_", *at));
        at += length;
    }
    if (printable && bare) {
        buffer_add_text(out, word);
    } else if (printable && !strchr(word, '\'')) {
        buffer_printf(out, "'%s'", word);
    } else {
        buffer_add_text(out, "$'");
        add_escaping(out, word, "\\'");
        buffer_add_char(out, '\'');
    }
}

char *quoted(const char *word) {
    Buffer out = {};

    add_quoted(&out, word);
    return buffer_release(&out);
}

bool is_among(Slice word, const char *names) {
    for (size_t length = 0; *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        if (length == word.size && memcmp(names, word.data, length) == 0)
            return true;
    }
    return false;
}

constexpr int SUGGESTION_LENGTH_MAX = 64;

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Returns how many letters must be added, dropped, replaced or swapped with a neighbour to turn `a` into
 * `b`. */
static size_t edit_distance(const char *a, const char *b) {
    uint8_t cost[SUGGESTION_LENGTH_MAX + 1][SUGGESTION_LENGTH_MAX + 1] = {{0}};
    size_t height = strnlen(a, SUGGESTION_LENGTH_MAX), width = strnlen(b, SUGGESTION_LENGTH_MAX);

    for (size_t i = 0; i <= SUGGESTION_LENGTH_MAX; i++)
        cost[i][0] = cost[0][i] = (uint8_t)i;
    for (size_t i = 1; i <= height; i++)
        for (size_t j = 1; j <= width; j++) {
            int least = cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);
            least = MIN(least, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    return cost[height][width];
}

/* A name is close if the typed text is a prefix of it, of two letters or more, or has at most about one
 * mistake in four letters. With more mistakes it is probably a different word, such as "edit" for "wait". */
void suggestion_offer(Suggestion *suggestion, const char *known) {
    size_t distance = edit_distance(suggestion->typed, known);
    size_t length = MIN(strlen(suggestion->typed), strlen(known));
    bool is_close = distance <= (length + 1) / 4 || (length >= 2 && starts_with(known, suggestion->typed));

    if (is_close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = known;
        suggestion->distance = distance;
    }
}

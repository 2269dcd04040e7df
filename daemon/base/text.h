/* Showing arbitrary bytes as text that cannot disturb a terminal or a log. */
#pragma once

#include "base/buffer.h"

/* Returns the length of the character at `data`, or 0 if it is not well-formed UTF-8. */
size_t utf8_decode(const char *data, size_t size, uint32_t *code_point);

/* How much of the text is kept if it is cut to at most `size_max` bytes, between two characters. */
size_t utf8_cut(Slice text, size_t size_max);

/* A copy for the caller to free. Of a text above `size_max` bytes it keeps both ends, in whole lines if those
 * are short, and says how much it leaves out. `size_max` is at least 64. */
char *without_middle(Slice text, size_t size_max);

bool is_utf16(Slice text); /* by its byte order mark */
Slice without_byte_order_mark(Slice text);

/* Whether this is UTF-8 without a NUL. */
bool is_text(const char *data, size_t size);

/* Appends `text` as one line, with a backslash escape for all that is not printable. */
void add_escaped(Buffer *out, const char *text);

/* The same, but it keeps the line breaks, apart from final ones. Later lines are indented, so that none can
 * pass for a line of ours. */
void add_escaped_lines(Buffer *out, const char *text, int indent);

/* Appends `word` as one line that a shell would read back as that word. */
void add_quoted(Buffer *out, const char *word);
char *quoted(const char *word);

/* Whether `word` is one of `names`, which are separated by single spaces. */
bool is_among(Slice word, const char *names);

/* Finds what a mistyped name most likely meant: offer every known name, then read `best`. */
typedef struct Suggestion {
    const char *typed;
    const char *best; /* NULL if nothing came close */
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *known);

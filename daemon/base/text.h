/* Helpers for text. Commands, names and output may hold any bytes, so these functions check UTF-8, and turn
 * arbitrary bytes into text that cannot disturb a terminal or a log. */
#pragma once

#include "base/buffer.h"

/* Returns the length of the character at `data`, or 0 if it is not well-formed UTF-8. */
size_t utf8_decode(const char *data, size_t size, uint32_t *code_point);

/* Returns the length of the longest prefix that fits in `size_max` bytes and does not split a character. */
size_t utf8_cut(Slice text, size_t size_max);

/* Returns a copy of the text for the caller to free. If the text is longer than `size_max` bytes, its middle
 * is replaced by a note of how many bytes are left out. The cuts fall at line breaks if there are any nearby.
 * `size_max` must be at least 64. */
char *without_middle(Slice text, size_t size_max);

bool is_utf16(Slice text); /* judged by the byte order mark alone */
Slice without_byte_order_mark(Slice text);

/* Whether the bytes are well-formed UTF-8 and hold no NUL. */
bool is_text(const char *data, size_t size);

/* Appends `text` as one line, with a backslash escape for all that is not printable. */
void add_escaped(Buffer *out, const char *text);

/* Like add_escaped(), but keeps the line breaks, except those at the end. Lines after the first are indented
 * by `indent` spaces, so that none can be mistaken for the program's own output. */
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

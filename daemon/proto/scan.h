/* Validates JSON text without parsing it into values.
 *
 * Payloads and results must pass through quickly, and without losing a digit. jansson rounds numbers and
 * takes 25 ns a byte, so payloads and results are only checked against RFC 8259 and copied. */
#pragma once

#include "base/buffer.h"

/* The limits on one payload or result. */
constexpr int64_t JSON_SIZE_MAX = 16 * MIB;
constexpr int JSON_DEPTH_MAX = 512;

typedef struct Scanner {
    const char *at, *end;
    const char *problem; /* set when a function returns false; `at` then points to the mistake */
} Scanner;

static inline Scanner scanner_of(Slice text) {
    return (Scanner){text.data, text.data + text.size};
}

/* Each of these functions skips white space first, and returns false if what it expects does not follow. All
 * but scan_char() then set `problem`. */
bool scan_value(Scanner *scanner, Slice *value);
bool scan_key(Scanner *scanner, Slice *key); /* `key` includes the quotes; the colon is consumed too */
bool scan_char(Scanner *scanner, char expected);
bool scan_end(Scanner *scanner);

/* Appends a validated value without its line breaks and the indentation that follows them. */
void add_on_one_line(Buffer *out, Slice value);

/* Checks that the text is a single value within the limits, and appends it on one line. Returns NULL, or a
 * message that says what is wrong and where, which the caller frees. */
char *add_checked_json(Buffer *out, Slice text);

/* A JSON validator that makes one pass over the text, without recursion or building a tree. */
#include "proto/scan.h"

#include <ctype.h>
#include <endian.h>

#include "base/text.h"

static_assert(JSON_DEPTH_MAX == 512, "a message in this file names the limit");

static inline char peek(const Scanner *scanner) {
    return (char)(scanner->at < scanner->end ? *scanner->at : 0);
}

/* Consumes the next byte if it is `expected`. The branch is deliberate: adding the comparison's result to
 * `at` would make the processor finish each byte before it could load the next. */
static inline bool take(Scanner *scanner, char expected) {
    if (peek(scanner) != expected)
        return false;
    scanner->at++;
    return true;
}

static inline void skip_space(Scanner *scanner) {
    for (char c; (c = peek(scanner)) <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');)
        scanner->at++;
}

static bool fail(Scanner *scanner, const char *problem) {
    scanner->problem = scanner->at < scanner->end ? problem : "it ends too early";
    return false;
}

bool scan_char(Scanner *scanner, char expected) {
    skip_space(scanner);
    return take(scanner, expected);
}

bool scan_end(Scanner *scanner) {
    skip_space(scanner);
    return scanner->at == scanner->end || fail(scanner, "more follows the value");
}

/* Skips ASCII characters other than controls, quotes and backslashes, eight bytes at a time. */
static inline const char *skip_plain(const char *at, const char *end) {
    const uint64_t each = UINT64_C(0x0101010101010101);

    for (uint64_t bytes = 0; end - at >= 8; at += 8) {
        memcpy(&bytes, at, 8);
        bytes = le64toh(bytes);
        uint64_t others =
            bytes | (bytes - each * ' ') | ((bytes ^ each * '"') - each) | ((bytes ^ each * '\\') - each);
        if (others & each * 0x80)
            return at + __builtin_ctzll(others & each * 0x80) / 8;
    }
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

static bool skip_escape(Scanner *scanner) {
    char letter = peek(scanner);

    if (!letter || !strchr("\"\\/bfnrtu", letter))
        return fail(scanner, "a string has an unknown escape");
    scanner->at++;
    for (int digits = 0; letter == 'u' && digits < 4; digits++, scanner->at++)
        if (!isxdigit((unsigned char)peek(scanner)))
            return fail(scanner, "\\u needs four hexadecimal digits");
    return true;
}

/* Validates and skips a string whose opening quote has been read. */
static bool skip_string(Scanner *scanner) {
    for (;;) {
        uint32_t code_point = 0;
        scanner->at = skip_plain(scanner->at, scanner->end);
        if (take(scanner, '"'))
            return true;
        if ((unsigned char)peek(scanner) < ' ')
            return fail(scanner, "a string holds a control character that is not escaped");
        if (take(scanner, '\\')) {
            if (!skip_escape(scanner))
                return false;
            continue;
        }
        size_t length = utf8_decode(scanner->at, (size_t)(scanner->end - scanner->at), &code_point);
        if (length == 0)
            return fail(scanner, "a string is not UTF-8");
        scanner->at += length;
    }
}

static inline bool skip_digits(Scanner *scanner) {
    const char *at = scanner->at, *first = at;

    while (at < scanner->end && *at >= '0' && *at <= '9')
        at++;
    scanner->at = at;
    return at > first || fail(scanner, "a number lacks a digit");
}

static bool skip_number(Scanner *scanner) {
    take(scanner, '-');
    if (!take(scanner, '0') && !skip_digits(scanner))
        return false;
    if (take(scanner, '.') && !skip_digits(scanner))
        return false;
    if (!take(scanner, 'e') && !take(scanner, 'E'))
        return true;
    if (!take(scanner, '+'))
        take(scanner, '-');
    return skip_digits(scanner);
}

static bool take_word(Scanner *scanner, const char *word) {
    size_t length = strlen(word);
    bool found = (size_t)(scanner->end - scanner->at) >= length && memcmp(scanner->at, word, length) == 0;

    scanner->at += found ? length : 0;
    return found;
}

bool scan_key(Scanner *scanner, Slice *key) {
    if (!scan_char(scanner, '"'))
        return fail(scanner, "expected a key in double quotes");
    key->data = scanner->at - 1;
    if (!skip_string(scanner))
        return false;
    key->size = (size_t)(scanner->at - key->data);
    return scan_char(scanner, ':') || fail(scanner, "expected a colon");
}

static bool skip_scalar(Scanner *scanner) {
    char first = peek(scanner);

    if (take(scanner, '"'))
        return skip_string(scanner);
    if (first == '-' || (first >= '0' && first <= '9'))
        return skip_number(scanner);
    return take_word(scanner, "true") || take_word(scanner, "false") || take_word(scanner, "null") ||
           fail(scanner, first == 'N' || first == 'I' ? "expected a value, and JSON has no NaN or Infinity"
                                                      : "expected a value");
}

static bool skip_value(Scanner *scanner) {
    char closing[JSON_DEPTH_MAX]; /* the closing bracket of each open object or array */
    Slice key;

    for (size_t depth = 0;;) {
        if (depth > 0 && closing[depth - 1] == '}' && !scan_key(scanner, &key))
            return false;
        skip_space(scanner);
        char first = peek(scanner);
        if (take(scanner, '{') || take(scanner, '[')) {
            if (depth == JSON_DEPTH_MAX)
                return fail(scanner, "it is nested more than 512 deep");
            closing[depth] = first == '{' ? '}' : ']';
            if (!scan_char(scanner, closing[depth])) {
                depth++;
                continue;
            }
        } else if (!skip_scalar(scanner)) {
            return false;
        }
        for (; depth > 0 && !scan_char(scanner, ','); depth--)
            if (!take(scanner, closing[depth - 1]))
                return fail(scanner, "expected a comma or a closing bracket");
        if (depth == 0)
            return true;
    }
}

/* Runs skip_value() on a local copy of the scanner. With every call inlined, the compiler can keep that copy
 * in registers. */
[[gnu::flatten]] static bool skip_value_quickly(Scanner *scanner) {
    Scanner copy = *scanner;
    bool is_valid = skip_value(&copy);

    *scanner = copy;
    return is_valid;
}

bool scan_value(Scanner *scanner, Slice *value) {
    skip_space(scanner);
    value->data = scanner->at;
    if (!skip_value_quickly(scanner))
        return false;
    value->size = (size_t)(scanner->at - value->data);
    if (value->size > JSON_SIZE_MAX)
        scanner->problem = "it is longer than 16 MiB";
    return value->size <= JSON_SIZE_MAX;
}

void add_on_one_line(Buffer *out, Slice value) {
    Scanner scanner = scanner_of(value);

    if (!memchr(value.data, '\n', value.size) && !memchr(value.data, '\r', value.size)) {
        buffer_add(out, value.data, value.size);
        return;
    }
    while (scanner.at < scanner.end) {
        if (*scanner.at == '\n' || *scanner.at == '\r')
            skip_space(&scanner);
        else
            buffer_add_char(out, *scanner.at++);
    }
}

char *add_checked_json(Buffer *out, Slice text) {
    Scanner scanner = scanner_of(text);
    Slice value;

    if (!scan_value(&scanner, &value) || !scan_end(&scanner))
        return xasprintf("%s (at byte %td)", scanner.problem, scanner.at - text.data + 1);
    add_on_one_line(out, value);
    return nullptr;
}

/* Output for people: messages, colour, and fitting text to a line. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* Both write one line to standard error, with anything unprintable escaped. */
void note(const char *format, ...) PRINTF_LIKE(1);
[[noreturn]] void die(int exit_code, const char *format, ...) PRINTF_LIKE(2);

/* Has die() call `restore` before it prints its message. */
void before_dying(void (*restore)());

/* Like note(), for a message that ends in text of several lines, such as a traceback. Lines after the
 * first are indented. */
void note_lines(const char *message);

/* Ends the program as the signal would have, had it not been caught. */
[[noreturn]] void die_of(int signal);

/* Ends the program if standard output could not be written. */
void flush_output();
void print_json(const json_t *value);

typedef enum Style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_FAINT,
    STYLE_GOOD,
    STYLE_ACTIVE,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_CHOSEN,
} Style;

/* Escape sequences for standard output. They are empty unless it is a terminal and colour is wanted. */
const char *style_on(Style style);
const char *style_off(Style style);

/* In columns; SIZE_MAX if `fd` is no terminal. */
size_t terminal_width(int fd);

/* `text` must be printable; see base/text.h. */
size_t text_width(const char *text);
size_t text_fitting(const char *text, size_t width); /* how many of its bytes fit */
void add_fitted(Buffer *out, const char *text, size_t width);

/* The part of a text that matters most, given by the bytes before it and after it. All zeros is its start. */
typedef struct Focus {
    size_t before, after;
} Focus;

/* Like add_fitted(), but cuts what is before the focus first. Of a focus that is too long, both ends stay. */
void add_focused(Buffer *out, const char *text, size_t width, Focus focus);

/* Prints the text wrapped to the terminal's width. `indent` columns of the first line are already in use. */
void print_wrapped(const char *text, size_t indent);

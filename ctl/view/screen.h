/* The whole terminal, for a program that redraws it and reads single keys. */
#pragma once

#include "view/terminal.h"

/* Each does nothing if it has been done already. die() gives the screen back too. */
void screen_take();
void screen_give_back();

size_t screen_rows();

/* Replaces what the screen shows by these lines. */
void screen_show(Slice lines);

/* Between these two calls, what is printed on stdout goes to memory. The second appends it to `into`. */
void capture_begin();
void capture_end(Buffer *into);

size_t count_lines(Slice text);

/* Prints any text as one line, escaped and cut to the terminal's width. */
void print_line(Style style, const char *text);

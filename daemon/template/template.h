/* From a command's words and an item to the command that runs.
 *
 * The placeholders are GNU parallel's: {} {.} {/} {//} {/.}, and with columns {1} {1.} and so on. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"

typedef struct Template {
    const Words *words;
    bool shell;
    bool mapped;        /* false if the command has no placeholders */
    const char *colsep; /* or NULL */
} Template;

/* More than the kernel passes to a program. */
#define COMMAND_SIZE_MAX (8 * MIB)

/* Both return NULL, or why the command or the item cannot be used, for the caller to free. */
char *template_check(Template template);
char *template_check_item(Template template, const char *item);

/* Returns an upper bound on the size of the words with the item filled in. `item` is NULL unless the
 * template is mapped. */
size_t template_size(Template template, const char *item);

void template_expand(Words *words, Template template, const char *item);

/* The command as one printable line, as a person would have typed it. */
char *template_describe(Template template, const char *item);

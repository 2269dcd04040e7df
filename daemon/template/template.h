/* From a command's words and an item to the command that runs.
 *
 * The placeholders are GNU parallel's: {} {.} {/} {//} {/.}, and with columns {1} {1.} and so on. {#} is the
 * job's number. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"
#include "template/placeholder.h"

typedef struct Template {
    const Words *words;
    bool shell;
    bool mapped;         /* false if the command has no placeholders */
    const char *colsep;  /* or NULL */
    const char *replace; /* the text that stands for the item in place of all placeholders, or NULL */
    const char *output;  /* see output.h; or NULL */
    bool is_before_0_4;  /* it was stored when {#} was text, as was all of `output` but {id} */
    int64_t position;    /* of the job in its map, from 0 */
    bool bundled;        /* a job's item is a bundle, and a word that names the item is repeated for each */
} Template;

static inline PlaceholderSyntax template_syntax(Template template) {
    return (PlaceholderSyntax){template.colsep != nullptr, !template.is_before_0_4, template.replace};
}

/* More than the kernel passes to a program. */
constexpr int64_t COMMAND_SIZE_MAX = 8 * MIB;

/* Both return NULL, or why the command or the item cannot be used, for the caller to free. */
char *template_check(Template template);
char *template_check_item(Template template, const char *item);

/* Returns an upper bound on the size of the words with the item filled in. `item` is NULL unless the
 * template is mapped. */
size_t template_size(Template template, const char *item);

void template_expand(Words *words, Template template, const char *item);

/* Appends `text` with its placeholders filled in. */
void template_fill(Buffer *out, Template template, const char *text, const char *item);

/* The command as one printable line, as a person would have typed it. */
char *template_describe(Template template, const char *item);

/* Items that are not simply the lines of stdin: the combinations of lists, and the rows of a table.
 *
 * The daemon knows neither. It gets rows, a separator, and a command that names columns by number. */
#pragma once

#include "base/buffer.h"
#include "cli/options.h"

typedef struct ItemSource {
    /* Appends the next item. Returns false if there is none. */
    bool (*next)(struct ItemSource *source, Buffer *item);
} ItemSource;

/* Returns the options as the rest of map takes them, with `source` set if they ask for one. Lists and tables
 * are read and checked here, and a problem ends the program. */
const Options *source_choose(const Options *given);

/* These take the lists out of the words, or read the table, and adapt the options to the items. */
ItemSource *combinations_open(Options *options, int first_list);
ItemSource *csv_open(Options *options);

/* Reads all of a file, or of stdin for "-". */
Buffer source_read(const char *path);

/* Replaces each word of the command, and the name of the output file, with what `rewrite` returns for it. */
void source_rewrite(Options *options, char *(*rewrite)(const char *word, bool is_output, const void *context),
                    const void *context);

/* Reading map's items from standard input.
 *
 * With -0 every byte counts. Lines are taken as people save them: a byte order mark, the CR of a CRLF and
 * blank lines are passed over, and the last line needs no newline. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

typedef struct ItemReader {
    bool null_separated;

    Buffer unread;
    int64_t number; /* of the last line or item */
    bool skipping;  /* the rest of one that is too long */
    int64_t refused;
    char *fatal; /* why the input cannot be read on */
} ItemReader;

/* Waits for input, and appends the items in it. Returns false at its end, or with `fatal` set. */
bool items_read(ItemReader *reader, json_t *items);

/* Reading map's items from standard input.
 *
 * With -0 every byte counts. Lines are taken as people save them: a byte order mark, the CR of a CRLF and
 * blank lines are passed over, and the last line needs no newline. With --colsep an item is a record, which
 * may span lines. */
#pragma once

#include <jansson.h>

#include "base/words.h"
#include "cli/options.h"
#include "map/heading.h"
#include "map/records.h"
#include "template/template.h"

typedef enum ItemForm {
    ITEM_ARGUMENT,
    ITEM_JSON,
    ITEM_TEXT, /* a payload that is a string */
} ItemForm;

typedef struct ItemReader {
    const Options *options;
    Words words;            /* of the command */
    const char *colsep;     /* as the daemon gets it, or NULL */
    bool reads_plain_lines; /* each line is an item even with --colsep, as it was before 0.3.0 */
    ItemForm form;
    bool null_separated;
    Buffer unread;
    int64_t number;     /* of the last whole line, or with -0 item */
    int64_t item_start; /* the number of the line in which the current item begins */
    bool mid_line;      /* a part of this line has been taken, as it is too long to hold */
    Record record;      /* with --colsep */
    Heading heading;
    int64_t accepted, refused;
    bool first_is_array;
    char *fatal; /* why reading has stopped, or NULL */

    /* What has been read, for the caller to take. */
    int64_t count;
    json_t *arguments;
    Buffer payloads; /* lines */
} ItemReader;

ItemReader items_reader(const Options *options);
void items_free(ItemReader *reader);
Template items_template(const ItemReader *reader);

/* Waits for input, and takes the items in it. Returns false at its end, or with `fatal` set. */
bool items_read(ItemReader *reader);

/* Whether items_read() would return without waiting. */
bool items_are_ready();

/* Discards the items that have been read, and returns how many there were. */
int64_t items_drop(ItemReader *reader);

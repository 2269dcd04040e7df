/* Converts messages to and from JSON text.
 *
 * A message is a jansson tree, except that payloads and results are never parsed (proto/scan.h says why). A
 * member named "payload" or "result" holds a verbatim value: its JSON text, validated and put on one line. A
 * member named "payloads" or "results" holds a verbatim list, whose text has one line for each element. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

json_t *verbatim_new(Slice text);
json_t *verbatim_list_new(Slice lines);

/* Returns the text of a verbatim value or list, which is followed by a NUL. For any other JSON value, the
 * result's `data` is NULL. */
Slice verbatim_text(const json_t *value);

/* The limit that the caller gives load_json(), and what load_json() reports back. */
typedef struct Loading {
    size_t values_max; /* loading fails if `values` exceeds this */
    size_t values;     /* a weighted count of the values, as a measure of the tree's memory */
    char *problem;     /* why load_json() returned NULL; the caller frees it */
} Loading;

json_t *load_json(Slice text, Loading *loading);

void add_json(Buffer *out, const json_t *value);

/* Appends `message` and the NUL that ends a Varlink message. Consumes the reference to `message`. */
void add_message(Buffer *out, json_t *message);

/* Arbitrary bytes in JSON.
 *
 * Arguments, paths and output need not be UTF-8, but a JSON string must be. Bytes are sent as a string if
 * they are UTF-8 without a NUL, and otherwise as {"base64": "..."}. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/words.h"

json_t *bytes_to_json(const char *data, size_t size);
json_t *string_to_json(const char *string); /* returns JSON null if `string` is NULL */
json_t *words_to_json(const Words *words);

/* Appends the bytes that `value` encodes. Returns false if it is neither a string nor a valid base64
 * object. */
bool bytes_from_json(const json_t *value, Buffer *into);

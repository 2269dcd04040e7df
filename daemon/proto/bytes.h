/* Arbitrary bytes in JSON: a string if they are UTF-8 without a NUL, or else {"base64": "..."}. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/words.h"

json_t *bytes_to_json(const char *data, size_t size);
json_t *string_to_json(const char *string); /* null for NULL */
json_t *words_to_json(const Words *words);

/* Appends the bytes. Returns false if the value has neither form. */
bool bytes_from_json(const json_t *value, Buffer *into);

/* A hash of a JSON value that does not depend on how the value is written. Spacing, the order of an object's
 * members, escapes and the notation of numbers make no difference to it. These hashes are saved in the store,
 * so the algorithm must never change. */
#pragma once

#include <stdint.h>

/* The text must be a value that proto/scan.h accepts. */
uint64_t json_value_hash(const char *text);

/* A hash of what JSON text means. Spacing, the order of an object's members, escapes, and the way in which a
 * number is written make no difference to it. The store holds such hashes, so it must never change. */
#pragma once

#include <stdint.h>

/* The text must be a value that proto/scan.h accepts. */
uint64_t json_value_hash(const char *text);

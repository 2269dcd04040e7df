/* How many bytes one user has in the store. Workers reserve room for output as it comes. */
#pragma once

#include <stdatomic.h>

#include "base/util.h"

typedef struct Storage {
    _Atomic int64_t output, output_max; /* shared between the main thread and the workers */
    int64_t commands;                   /* only for the main thread */
} Storage;

/* Takes up to `wanted` bytes of the user's room for output, and returns how many there were. */
int64_t storage_take_output(Storage *storage, int64_t wanted);

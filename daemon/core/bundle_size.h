/* How many items the next job of `map -X` gets. A job should be long enough to make up for starting its
 * command, and no longer, so that no worker is left with much to do when the others have finished. */
#pragma once

#include "base/units.h"

/* All zeros is a map of which no job has run. */
typedef struct BundleSize {
    Usec shortest_run;
    int64_t usual, least; /* items; `least` applies near the end of the input */
} BundleSize;

void bundle_size_note_run(BundleSize *size, int64_t items, Usec duration);
int64_t bundle_size_next(const BundleSize *size, int64_t items_left, int64_t workers);

/* For jobs that have to be stored before any has run. */
int64_t bundle_size_unmeasured(int64_t items_left, int64_t workers);

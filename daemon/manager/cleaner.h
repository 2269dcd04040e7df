/* Deletes a set of ended jobs in steps, each with its own commit. It passes over jobs that are pinned. Then
 * it shrinks the store. Both `wpctl clean` and retention use it. */
#pragma once

#include "manager/failures.h"
#include "manager/pins.h"
#include "store/removal.h"
#include "store/shrink.h"

/* What every cleaner works with. */
typedef struct CleanerContext {
    Store *store;
    const Pins *pins;

    /* The jobs that `status` mentions, which lose those that are deleted. */
    IdSet *interrupted;
    Failures *failures;
} CleanerContext;

typedef struct Cleaner {
    const CleanerContext *context;
    bool (*goes_on)(struct Cleaner *cleaner); /* asked between steps */
    void (*done)(struct Cleaner *cleaner);    /* the result of `removal` then says whether it failed */
    int64_t removed, kept;
    Removal removal;
    Shrink shrink;
} Cleaner;

/* Takes `jobs`. It leaves those whose outcomes are later than `sequence_max`. */
void cleaner_start(Cleaner *cleaner, IdSet jobs, int64_t sequence_max, ShrinkRule rule);

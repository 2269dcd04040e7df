/* A change that a pool has made to its own size, and the words for it in `status` and `events`. */
#pragma once

#include "base/units.h"

typedef enum MoveReason {
    MOVE_FIRST,
    MOVE_BOUNDS,
    MOVE_IDLE,

    /* `before` and `after` are jobs a second. A trial has only the first. */
    MOVE_TRIAL,
    MOVE_GAINED,   /* the last step up paid, so it tries another */
    MOVE_KEPT,     /* the trial's size stays, so this is no change */
    MOVE_RETURNED, /* the trial is undone */

    MOVE_CPUS_IDLE, /* with jobs that are too long to measure */
    MOVE_CPUS_CROWDED,
    MOVE_MEMORY,   /* `after` is a worker's peak in bytes */
    MOVE_FAILURES, /* `before` and `after` are the shares that failed */
} MoveReason;

typedef struct Move {
    MoveReason reason;
    int64_t from, to;
    double before, after;
} Move;

char *move_explain(Move move); /* for the caller to free */

/* What keeps a pool with a backlog from trying more workers. */
typedef enum GrowthLimit {
    LIMIT_NONE,
    LIMIT_SETTING,
    LIMIT_TOTAL_WORKERS,
    LIMIT_SLOTS,
    LIMIT_MEMORY,
    LIMIT_MEMORY_UNKNOWN,
    LIMIT_CPUS,
} GrowthLimit;

const char *growth_limit_explain(GrowthLimit limit); /* NULL for LIMIT_NONE */

/* How many workers each pool has: its minimum, the reaping of idle ones, and the offset from `add` and
 * `remove`. A pool grows when dispatch takes a worker from it. */
#pragma once

#include "core/model.h"

/* Changes the offset, and starts the workers that it adds. Returns -ERANGE below a maximum of 0, -ENOSPC past
 * max_total_workers, -EDEADLK if a job's wait could then never end, and -ENOTSUP for an "auto" pool. */
int scheduler_resize(Scheduler *scheduler, Pool *pool, int64_t change);

/* At start-up. `from` is the file's bounds when the offset was set. */
void pool_restore_offset(Pool *pool, int64_t offset, Bounds from);

typedef enum OffsetReview {
    OFFSET_KEPT,
    OFFSET_DROPPED_FOR_BOUNDS, /* the bounds in the file have changed */
    OFFSET_DROPPED_FOR_TOTAL,  /* it would pass max_total_workers */
} OffsetReview;

/* Drops the pool's offset if it no longer fits the file that has just been read. `minimums` is the sum from
 * before any offset was dropped, so that the order of the pools does not matter. */
OffsetReview scheduler_review_offset(const Scheduler *scheduler, Pool *pool, int64_t minimums);
int64_t scheduler_sum_of_minimums(const Scheduler *scheduler);

/* For the rest of the core. */
bool pools_fill_minimums(Scheduler *scheduler); /* returns whether max_total_workers is in the way */
void pools_make_room(Scheduler *scheduler, bool below_minimum);
Usec pool_shrink(Scheduler *scheduler, Pool *pool); /* returns when to call again */

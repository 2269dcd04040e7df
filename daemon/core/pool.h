/* A pool, and the rules for how many workers it has. */
#pragma once

#include "core/meter.h"
#include "core/pace.h"
#include "core/sizing.h"
#include "core/worker.h"

typedef struct Counters {
    int64_t submitted, rejected, caller_ran, reaped, replaced, retried;
    int64_t ended[JOB_STATE_COUNT];
} Counters;

typedef struct Bounds {
    int64_t min, max;
} Bounds;

typedef struct HandlerPool HandlerPool;

struct Pool {
    ListNode in_scheduler;
    char *name;
    bool configured; /* false if it has left the file */
    PoolLimits limits;
    Needs needs;
    int64_t offset;     /* from `add` and `remove` */
    Bounds offset_from; /* the file's bounds when it was set */
    bool paused;

    Queue queue;
    List workers;
    List idle, starting;               /* oldest first */
    int64_t size;                      /* workers that are starting or ready */
    int64_t retiring;                  /* among those */
    int64_t running;                   /* workers that have a job */
    int64_t reserved;                  /* among those, the ones that are still starting */
    int64_t prefetched;                /* further jobs that they have */
    int64_t children, blocked_parents; /* among the running jobs; see core/nesting.h */
    Usec keep_surplus_until;           /* a child has just left, and another may come */

    bool failing; /* the last worker did not start */
    Usec backoff, grow_after;

    Pace pace;     /* of all its handlers; see core/prefetch.h */
    bool renewing; /* see core/renewal.h */
    Worker *successor;
    bool owes_successor; /* an old one has had to go first */
    bool defers;         /* it starts no further handler; see core/yield.h */
    const Pool *yields_to;
    int64_t suspects_left; /* see core/suspect.h */
    JobId last_suspect;
    HandlerPool *handlers; /* the caller's */

    Counters counters;
    Meter meter;
    Sizing sizing;
};

/* The file's bounds plus the offset. */
Bounds pool_bounds(const Pool *pool);

static inline bool pool_is_in_use(const Pool *pool) {
    return pool->configured || pool->queue.size + pool->queue.waiting > 0 || pool->workers.size > 0;
}

/* Each of these is a job that waits and a child that works in one place. */
static inline int64_t pool_places_shared(const Pool *pool) {
    return MIN(pool->children, pool->blocked_parents);
}

/* The running jobs that count against max_workers. */
static inline int64_t pool_places_taken(const Pool *pool) {
    return pool->running - pool_places_shared(pool);
}

/* As users see them: a job is queued while its handler loads, and running once it is written ahead. */
static inline int64_t pool_visible_queued(const Pool *pool) {
    return pool->queue.size + (pool->limits.has_handler ? pool->reserved : 0);
}

static inline int64_t pool_visible_running(const Pool *pool) {
    return pool->running + pool->prefetched - (pool->limits.has_handler ? pool->reserved : 0);
}

static inline int64_t pool_ready_workers(const Pool *pool) {
    return pool->size - (int64_t)pool->starting.size - pool->reserved;
}

static inline bool pool_has_vacant_worker(const Pool *pool) {
    return pool->idle.size + pool->starting.size > 0;
}

/* Jobs may have been stored while the file gave their pool another kind. */
static inline bool subqueue_suits_pool(const Subqueue *subqueue) {
    return subqueue->payloads == subqueue->user_queue->pool->limits.has_handler;
}

/* Events. */
void scheduler_set_paused(Scheduler *scheduler, Pool *pool, bool paused);

/* Changes the offset, and starts the workers that it adds. Returns -ERANGE below a maximum of 0, -ENOSPC past
 * max_total_workers, and -EDEADLK if a job's wait could then never end. */
int scheduler_resize(Scheduler *scheduler, Pool *pool, int64_t change);

Bounds pool_bounds_now(const Scheduler *scheduler, const Pool *pool);
void pool_take_back_reserved(Scheduler *scheduler, Pool *pool);
bool pool_stands_still(const Scheduler *scheduler, const Pool *pool);

/* For the rest of the core. */
bool pool_can_supply_worker(const Scheduler *scheduler, const Pool *pool);
bool pool_may_grow(const Scheduler *scheduler, const Pool *pool);
bool pools_fill_minimums(Scheduler *scheduler); /* returns whether max_total_workers is in the way */
void pools_make_room(Scheduler *scheduler, bool below_minimum);
Usec pool_shrink(Scheduler *scheduler, Pool *pool);

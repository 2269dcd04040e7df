/* A pool and its workers, as the scheduler sees them. */
#pragma once

#include "core/queue.h"

typedef struct WorkerThread WorkerThread;

/* In the last two it counts only against max_total_workers. */
typedef enum WorkerPhase {
    WORKER_STARTING,
    WORKER_READY,
    WORKER_DISMISSED,
    WORKER_LEAKED,
} WorkerPhase;

typedef struct Worker {
    ListNode in_pool;
    ListNode in_vacant; /* in the pool's `idle` or `starting` while it has no attempt */
    Pool *pool;
    char name[32];
    WorkerPhase phase;
    List attempts;
    List grants;          /* a leaked worker keeps them, since its job's processes are still there */
    Usec since;           /* it has been idle, busy with this job, or leaked */
    JobId leaked_on;      /* or 0 */
    WorkerThread *thread; /* the caller's */
} Worker;

typedef struct Counters {
    int64_t submitted, rejected, caller_ran, reaped, replaced;
    int64_t ended[JOB_STATE_COUNT];
} Counters;

typedef struct Bounds {
    int64_t min, max;
} Bounds;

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
    List idle, starting; /* oldest first */
    int64_t size;        /* workers that are starting or ready */
    int64_t running;
    int64_t guests, lenders; /* among the running jobs; see core/lend.h */
    Usec grow_after;         /* a worker failed to start: try no other before this */
    Usec keep_surplus_until; /* a guest has just left, and another may come */
    Counters counters;
};

/* The file's bounds plus the offset. */
Bounds pool_bounds(const Pool *pool);

static inline bool pool_is_in_use(const Pool *pool) {
    return pool->configured || pool->queue.size > 0 || pool->workers.size > 0;
}

/* Each of these is a job that waits and a guest that works in one place. */
static inline int64_t pool_places_shared(const Pool *pool) {
    return MIN(pool->guests, pool->lenders);
}

/* The running jobs that count against max_workers. */
static inline int64_t pool_places_taken(const Pool *pool) {
    return pool->running - pool_places_shared(pool);
}

/* Events. After scheduler_worker_gone() the worker is freed. */
void scheduler_worker_ready(Scheduler *scheduler, Worker *worker);
void scheduler_worker_dying(Scheduler *scheduler, Worker *worker);
void scheduler_worker_gone(Scheduler *scheduler, Worker *worker);
void scheduler_set_paused(Scheduler *scheduler, Pool *pool, bool paused);

/* Changes the offset, and starts the workers that it adds. Returns -ERANGE below a maximum of 0, and -ENOSPC
 * past max_total_workers. */
int scheduler_resize(Scheduler *scheduler, Pool *pool, int64_t change);

/* For the rest of the core. */
Bounds pool_bounds_now(const Scheduler *scheduler, const Pool *pool);
bool pool_can_supply_worker(const Scheduler *scheduler, const Pool *pool);
Worker *pool_take_worker(Scheduler *scheduler, Pool *pool);
void pool_return_worker(Scheduler *scheduler, Worker *worker);
void pool_take_back_reserved(Scheduler *scheduler, Pool *pool);
void worker_write_off(Scheduler *scheduler, Worker *worker, Verdict verdict);
bool pools_fill_minimums(Scheduler *scheduler); /* returns whether max_total_workers is in the way */
void pools_make_room(Scheduler *scheduler, bool below_minimum);
Usec pool_shrink(Scheduler *scheduler, Pool *pool);

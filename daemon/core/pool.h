/* A pool and its workers, as the scheduler sees them. */
#pragma once

#include "core/queue.h"
#include "core/settings.h"

typedef struct Scheduler Scheduler;
typedef struct WorkerThread WorkerThread;

typedef enum WorkerPhase {
    WORKER_STARTING,
    WORKER_READY,
    WORKER_DISMISSED, /* told to end; it counts only against max_total_workers */
} WorkerPhase;

typedef struct Worker {
    ListNode in_pool;
    ListNode in_vacant; /* in the pool's `idle` or `starting` while it has no attempt */
    Pool *pool;
    char name[32];
    WorkerPhase phase;
    List attempts;
    Usec since;           /* it has been idle, or busy with this job */
    WorkerThread *thread; /* the caller's */
} Worker;

typedef struct Counters {
    int64_t submitted, rejected, reaped, replaced;
    int64_t ended[JOB_STATE_COUNT];
} Counters;

typedef struct Bounds {
    int64_t min, max;
} Bounds;

struct Pool {
    ListNode in_scheduler;
    PoolSettings settings;
    bool configured; /* false if it is known only from the jobs it holds */
    int64_t offset;  /* from `add` and `remove` */
    Queue queue;
    List workers;
    List idle, starting; /* oldest first */
    int64_t size;        /* workers that have not been dismissed */
    int64_t running;
    Usec grow_after; /* a worker failed to start: try no other before this */
    Counters counters;
};

/* The file's bounds plus the offset. */
Bounds pool_bounds(const Pool *pool);

/* Events. After scheduler_worker_gone() the worker is freed. */
void scheduler_worker_ready(Scheduler *scheduler, Worker *worker);
void scheduler_worker_gone(Scheduler *scheduler, Worker *worker);

/* Changes the offset. Returns -ERANGE below a maximum of 0, and -ENOSPC past max_total_workers. */
int scheduler_resize(Scheduler *scheduler, Pool *pool, int64_t change);

/* For the rest of the core. */
Bounds pool_bounds_now(const Scheduler *scheduler, const Pool *pool);
bool pool_can_supply_worker(const Scheduler *scheduler, const Pool *pool);
Worker *pool_take_worker(Scheduler *scheduler, Pool *pool);
void pool_return_worker(Scheduler *scheduler, Worker *worker);
Usec pool_adjust_size(Scheduler *scheduler, Pool *pool);

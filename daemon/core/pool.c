#include "core/pool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/scheduler.h"

static const Usec START_RETRY_DELAY = SECOND;

Bounds pool_bounds(const Pool *pool) {
    if (!pool->configured)
        return (Bounds){0, 0};
    return (Bounds){MAX(pool->settings.min_workers + pool->offset, 0),
                    MAX(pool->settings.max_workers + pool->offset, 0)};
}

Bounds pool_bounds_now(const Scheduler *scheduler, const Pool *pool) {
    return scheduler->stopping ? (Bounds){0, 0} : pool_bounds(pool);
}

int scheduler_resize(Scheduler *scheduler, Pool *pool, int64_t change) {
    Bounds bounds = pool_bounds(pool);
    int64_t reserved = MAX(pool->settings.min_workers + pool->offset + change, 0) - bounds.min;

    LIST_FOR_EACH(Pool, other, &scheduler->pools, in_scheduler)
        reserved += pool_bounds(other).min;
    if (bounds.max + change < 0)
        return -ERANGE;
    if (change > 0 && MAX(bounds.max + change, reserved) > scheduler->max_total_workers)
        return -ENOSPC;
    pool->offset += change;
    return 0;
}

static List *vacant_list(Worker *worker) {
    return worker->phase == WORKER_STARTING ? &worker->pool->starting : &worker->pool->idle;
}

void pool_return_worker(Scheduler *scheduler, Worker *worker) {
    worker->since = scheduler->now;
    list_append(vacant_list(worker), &worker->in_vacant);
}

static bool may_grow(const Scheduler *scheduler, const Pool *pool) {
    return scheduler->worker_count < scheduler->max_total_workers && scheduler->now >= pool->grow_after;
}

static void start_worker(Scheduler *scheduler, Pool *pool) {
    Worker *worker = NEW(Worker);

    *worker = (Worker){.pool = pool, .phase = WORKER_STARTING};
    snprintf(worker->name, sizeof worker->name, "worker-%" PRId64, scheduler->workers_started++);
    list_append(&pool->workers, &worker->in_pool);
    pool->size++;
    scheduler->worker_count++;
    pool_return_worker(scheduler, worker);
    scheduler_emit(scheduler, (Action){ACTION_START_WORKER, .worker = worker});
}

static void dismiss_vacant(Scheduler *scheduler, Worker *worker) {
    list_remove(vacant_list(worker), &worker->in_vacant);
    worker->phase = WORKER_DISMISSED;
    worker->pool->size--;
    scheduler->workers_leaving++;
    scheduler_emit(scheduler, (Action){ACTION_STOP_WORKER, .worker = worker});
}

bool pool_can_supply_worker(const Scheduler *scheduler, const Pool *pool) {
    return pool->idle.size > 0 || pool->starting.size > 0 || may_grow(scheduler, pool);
}

Worker *pool_take_worker(Scheduler *scheduler, Pool *pool) {
    if (pool->idle.size == 0 && pool->starting.size == 0)
        start_worker(scheduler, pool);

    /* The newest idle worker has the warmest caches, and leaves the others to grow old. */
    Worker *worker = pool->idle.size > 0 ? LIST_LAST(&pool->idle, Worker, in_vacant)
                                         : LIST_FIRST(&pool->starting, Worker, in_vacant);
    list_remove(vacant_list(worker), &worker->in_vacant);
    worker->since = scheduler->now;
    return worker;
}

/* At the cap over all pools, a worker that is idle elsewhere gives way to one that is needed here. */
static void make_room_elsewhere(Scheduler *scheduler) {
    if (scheduler->worker_count - scheduler->workers_leaving < scheduler->max_total_workers)
        return;
    LIST_FOR_EACH(Pool, other, &scheduler->pools, in_scheduler)
        if (other->idle.size > 0 && other->size > pool_bounds(other).min && other->queue.size == 0) {
            dismiss_vacant(scheduler, LIST_FIRST(&other->idle, Worker, in_vacant));
            return;
        }
}

Usec pool_adjust_size(Scheduler *scheduler, Pool *pool) {
    Bounds bounds = pool_bounds_now(scheduler, pool);

    while (pool->size > bounds.max && pool->starting.size + pool->idle.size > 0)
        dismiss_vacant(scheduler, LIST_FIRST(pool->starting.size > 0 ? &pool->starting : &pool->idle, Worker,
                                             in_vacant));
    while (pool->size < bounds.min && may_grow(scheduler, pool))
        start_worker(scheduler, pool);

    if (pool->size < bounds.min || (pool->queue.size > 0 && pool->size < bounds.max && pool->idle.size == 0))
        make_room_elsewhere(scheduler);
    return pool->grow_after > scheduler->now ? pool->grow_after : NEVER;
}

void scheduler_worker_ready(Scheduler *scheduler, Worker *worker) {
    if (worker->phase != WORKER_STARTING)
        return;
    if (worker->attempts.size == 0)
        list_remove(vacant_list(worker), &worker->in_vacant);
    worker->phase = WORKER_READY;
    if (worker->attempts.size == 0)
        pool_return_worker(scheduler, worker);
    LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker)
        attempt_begin(scheduler, attempt);
}

void scheduler_worker_gone(Scheduler *scheduler, Worker *worker) {
    Pool *pool = worker->pool;

    LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker)
        attempt_take_back(scheduler, attempt);
    if (worker->phase == WORKER_DISMISSED) {
        scheduler->workers_leaving--;
    } else {
        list_remove(vacant_list(worker), &worker->in_vacant);
        pool->size--;
        pool->grow_after = scheduler->now + START_RETRY_DELAY;
    }
    list_remove(&pool->workers, &worker->in_pool);
    scheduler->worker_count--;
    free(worker);
}

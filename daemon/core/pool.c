#include "core/pool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/scheduler.h"

static const Usec START_RETRY_DELAY = SECOND;

Bounds pool_bounds(const Pool *pool) {
    if (!pool->configured)
        return (Bounds){0, 0};
    return (Bounds){MAX(pool->limits.min_workers + pool->offset, 0),
                    MAX(pool->limits.max_workers + pool->offset, 0)};
}

Bounds pool_bounds_now(const Scheduler *scheduler, const Pool *pool) {
    return scheduler->stopping ? (Bounds){0, 0} : pool_bounds(pool);
}

void pool_take_back_reserved(Scheduler *scheduler, Pool *pool) {
    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
        LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker)
            if (attempt->stage == ATTEMPT_RESERVED)
                attempt_take_back(scheduler, attempt);
}

void scheduler_set_paused(Scheduler *scheduler, Pool *pool, bool paused) {
    pool->paused = paused;
    if (paused)
        pool_take_back_reserved(scheduler, pool);
}

static List *vacant_list(Worker *worker) {
    return worker->phase == WORKER_STARTING ? &worker->pool->starting : &worker->pool->idle;
}

void pool_return_worker(Scheduler *scheduler, Worker *worker) {
    if (worker->phase == WORKER_LEAKED)
        return;
    grants_return(&worker->grants);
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

int scheduler_resize(Scheduler *scheduler, Pool *pool, int64_t change) {
    Bounds bounds = pool_bounds(pool);
    int64_t reserved = MAX(pool->limits.min_workers + pool->offset + change, 0) - bounds.min;

    LIST_FOR_EACH(Pool, other, &scheduler->pools, in_scheduler)
        reserved += pool_bounds(other).min;
    if (bounds.max + change < 0)
        return -ERANGE;
    if (change > 0 && MAX(bounds.max + change, reserved) > scheduler->max_total_workers)
        return -ENOSPC;
    pool->offset += change;
    pool->keep_surplus_until = 0;
    for (; change > 0 && pool->size < pool_bounds_now(scheduler, pool).max && may_grow(scheduler, pool);
         change--)
        start_worker(scheduler, pool);
    return 0;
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

/* At the cap over all pools, a worker that is idle gives way to one that is needed elsewhere. */
void pools_make_room(Scheduler *scheduler, bool below_minimum) {
    if (!scheduler_is_at_cap(scheduler))
        return;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (pool->idle.size > 0 && (below_minimum || pool->size > pool_bounds(pool).min)) {
            dismiss_vacant(scheduler, LIST_FIRST(&pool->idle, Worker, in_vacant));
            return;
        }
}

/* Returns when to look again. */
static Usec dismiss_surplus(Scheduler *scheduler, Pool *pool, int64_t max) {
    while (pool->size - pool_places_shared(pool) > max && pool->starting.size + pool->idle.size > 0) {
        if (pool->keep_surplus_until > scheduler->now && !scheduler->stopping)
            return pool->keep_surplus_until;
        dismiss_vacant(scheduler, LIST_FIRST(pool->starting.size > 0 ? &pool->starting : &pool->idle, Worker,
                                             in_vacant));
    }
    return NEVER;
}

static Usec reap_idle(Scheduler *scheduler, Pool *pool, int64_t min) {
    for (Worker *oldest; pool->size > min && (oldest = LIST_FIRST(&pool->idle, Worker, in_vacant));) {
        Usec due = usec_after(oldest->since, pool->limits.idle_timeout);
        if (due > scheduler->now)
            return due;
        dismiss_vacant(scheduler, oldest);
        pool->counters.reaped++;
    }
    return NEVER;
}

Usec pool_shrink(Scheduler *scheduler, Pool *pool) {
    Bounds bounds = pool_bounds_now(scheduler, pool);
    Usec surplus_due = dismiss_surplus(scheduler, pool, bounds.max),
         reap_due = reap_idle(scheduler, pool, bounds.min);

    return MIN(MIN(surplus_due, reap_due), pool->grow_after > scheduler->now ? pool->grow_after : NEVER);
}

bool pools_fill_minimums(Scheduler *scheduler) {
    bool short_of_workers = false;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        int64_t min = pool_bounds_now(scheduler, pool).min;
        while (pool->size < min && may_grow(scheduler, pool))
            start_worker(scheduler, pool);
        short_of_workers |= pool->size < min;
    }
    return short_of_workers && scheduler_is_at_cap(scheduler);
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

void worker_write_off(Scheduler *scheduler, Worker *worker, Verdict verdict) {
    Pool *pool = worker->pool;

    if (worker->attempts.size == 0)
        list_remove(vacant_list(worker), &worker->in_vacant);
    worker->phase = WORKER_LEAKED;
    worker->since = scheduler->now;
    pool->size--;
    pool->counters.replaced++;
    scheduler->workers_leaked++;
    LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker) {
        worker->leaked_on = attempt->job->id;
        attempt_abandon(scheduler, attempt, verdict);
    }
    if (pool->size - pool_places_shared(pool) < pool_bounds_now(scheduler, pool).max &&
        may_grow(scheduler, pool))
        start_worker(scheduler, pool);
}

void scheduler_worker_dying(Scheduler *scheduler, Worker *worker) {
    if (worker->phase == WORKER_READY)
        worker_write_off(scheduler, worker, VERDICT_WORKER_LOST);
}

void scheduler_worker_gone(Scheduler *scheduler, Worker *worker) {
    Pool *pool = worker->pool;

    if (worker->phase == WORKER_DISMISSED) {
        scheduler->workers_leaving--;
    } else if (worker->phase == WORKER_LEAKED) {
        scheduler->workers_leaked--;
        grants_return(&worker->grants);
    } else {
        LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker)
            attempt_take_back(scheduler, attempt);
        list_remove(vacant_list(worker), &worker->in_vacant);
        pool->size--;
        pool->grow_after = scheduler->now + START_RETRY_DELAY;
    }
    list_remove(&pool->workers, &worker->in_pool);
    scheduler->worker_count--;
    free(worker);
}

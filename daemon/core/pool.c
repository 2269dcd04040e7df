#include "core/pool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/deadlock.h"
#include "core/dispatch.h"
#include "core/scheduler.h"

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
    if (pool->reserved > 0)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            if (worker->phase == WORKER_STARTING && worker->attempts.size > 0)
                scheduler_attempt_returned(scheduler, worker_first_attempt(worker));
}

bool pool_stands_still(const Scheduler *scheduler, const Pool *pool) {
    return pool->paused || scheduler->disk_is_full;
}

void scheduler_set_paused(Scheduler *scheduler, Pool *pool, bool paused) {
    pool->paused = paused;
    if (paused)
        pool_take_back_reserved(scheduler, pool);
}

/* While handlers fail to start, one at a time is enough to find out when that has mended. */
bool pool_may_grow(const Scheduler *scheduler, const Pool *pool) {
    if (pool->limits.has_handler && (!needs_are_free(&pool->needs) ||
                                     (pool->failing && pool->starting.size + (size_t)pool->reserved > 0)))
        return false;
    return scheduler->worker_count < scheduler->max_total_workers && scheduler->now >= pool->grow_after;
}

/* Handlers within min_workers keep their slots, which a job that another waits for may have been counting on.
 */
static bool shift_offset(Scheduler *scheduler, Pool *pool, int64_t change) {
    AUTO_IDSET IdSet stuck_before = deadlock_find_all(scheduler);

    pool->offset += change;
    AUTO_IDSET IdSet stuck = deadlock_find_all(scheduler);
    if (stuck.size > stuck_before.size)
        pool->offset -= change;
    return stuck.size <= stuck_before.size;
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
    if (!shift_offset(scheduler, pool, change))
        return -EDEADLK;
    pool->keep_surplus_until = 0;
    if (pool->limits.has_handler)
        dispatch_unpark_all(scheduler); /* its handlers keep more or fewer slots now */
    for (; change > 0 && pool->size < pool_bounds_now(scheduler, pool).max && pool_may_grow(scheduler, pool);
         change--)
        worker_create(scheduler, pool);
    return 0;
}

bool pool_can_supply_worker(const Scheduler *scheduler, const Pool *pool) {
    return pool_has_vacant_worker(pool) || pool_may_grow(scheduler, pool);
}

/* At the cap over all pools, a worker that is idle gives way to one that is needed elsewhere. */
void pools_make_room(Scheduler *scheduler, bool below_minimum) {
    if (!scheduler_is_at_cap(scheduler))
        return;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (pool->idle.size > 0 && (below_minimum || pool->size > pool_bounds(pool).min)) {
            worker_retire(scheduler, LIST_FIRST(&pool->idle, Worker, in_vacant));
            return;
        }
}

/* Returns when to look again. */
static Usec dismiss_surplus(Scheduler *scheduler, Pool *pool, int64_t max) {
    int64_t allowed = max + pool_places_shared(pool) + (max > 0 && pool->successor);

    while (pool->size - pool->retiring > allowed && pool_has_vacant_worker(pool)) {
        if (pool->keep_surplus_until > scheduler->now && !scheduler->stopping)
            return pool->keep_surplus_until;
        worker_retire(scheduler,
                      LIST_FIRST(pool->starting.size > 0 ? &pool->starting : &pool->idle, Worker, in_vacant));
    }
    return NEVER;
}

/* While new handlers do not start, or it is not yet known that they do, it is all that the pool has. */
static bool is_last_good_handler(const Pool *pool) {
    return pool->limits.has_handler && (pool->failing || pool->successor) &&
           pool_ready_workers(pool) - pool->retiring <= 1;
}

static Usec reap_idle(Scheduler *scheduler, Pool *pool, int64_t min) {
    for (Worker *oldest; pool->size - (pool->successor != NULL) > min && !is_last_good_handler(pool) &&
                         (oldest = LIST_FIRST(&pool->idle, Worker, in_vacant));) {
        Usec due = usec_after(oldest->since, pool->limits.idle_timeout);
        if (due > scheduler->now)
            return due;
        worker_retire(scheduler, oldest);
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
        while (pool->size < min && pool_may_grow(scheduler, pool))
            worker_create(scheduler, pool);
        short_of_workers |= pool->size < min;
    }
    return short_of_workers && scheduler_is_at_cap(scheduler);
}

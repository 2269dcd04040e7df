/* Starts and retires workers to keep each pool within its bounds. */
#include "core/scaling.h"

#include <errno.h>

#include "core/concurrency.h"
#include "core/deadlock.h"

int64_t scheduler_sum_of_minimums(const Scheduler *scheduler) {
    int64_t sum = 0;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        sum += pool_bounds(pool).min;
    return sum;
}

void pool_restore_offset(Pool *pool, int64_t offset, Bounds from) {
    pool->offset = offset;
    pool->offset_from = from;
}

OffsetReview scheduler_review_offset(const Scheduler *scheduler, Pool *pool, int64_t minimums) {
    bool moved = pool->offset_from.min != pool->limits.min_workers ||
                 pool->offset_from.max != pool->limits.max_workers;
    bool too_many = pool->offset > 0 && MAX(pool_bounds(pool).max, minimums) > scheduler->max_total_workers;

    if (pool->offset == 0 || !pool->configured || !(moved || too_many))
        return OFFSET_KEPT;
    pool->offset = 0;
    return moved ? OFFSET_DROPPED_FOR_BOUNDS : OFFSET_DROPPED_FOR_TOTAL;
}

/* Changes the offset, unless more jobs would then be deadlocked. That can happen because handlers within
 * min_workers keep their slots, which an awaited job may need. Returns whether the offset was changed. */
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
    int64_t reserved = MAX(pool->limits.min_workers + pool->offset + change, 0) - bounds.min +
                       scheduler_sum_of_minimums(scheduler);

    if (pool_is_auto(pool))
        return -ENOTSUP;
    if (bounds.max + change < 0)
        return -ERANGE;
    if (change > 0 && MAX(bounds.max + change, reserved) > scheduler->max_total_workers)
        return -ENOSPC;
    if (!shift_offset(scheduler, pool, change))
        return -EDEADLK;
    pool->offset_from = (Bounds){pool->limits.min_workers, pool->limits.max_workers};
    pool->keep_surplus_until = 0;
    if (pool->worker_needs.count > 0)
        scheduler_unpark_all(scheduler); /* its handlers keep more or fewer slots now */
    for (; change > 0 && pool->size < pool_bounds_now(scheduler, pool).max && pool_may_grow(scheduler, pool);
         change--)
        worker_create(scheduler, pool);
    return 0;
}

/* At max_total_workers, retires one idle worker so that another pool can start one. */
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
    int64_t allowed = max + pool_workers_for_children(pool) + (max > 0 && pool->successor);

    while (pool->size - pool->retiring > allowed && pool_has_vacant_worker(pool)) {
        if (pool->keep_surplus_until > scheduler->now && !scheduler->stopping)
            return pool->keep_surplus_until;
        worker_retire(scheduler,
                      LIST_FIRST(pool->starting.size > 0 ? &pool->starting : &pool->idle, Worker, in_vacant));
    }

    /* A handler with many jobs might never become idle by itself. */
    for (Worker *busy; pool->size - pool->retiring > allowed && pool->blocked_parents == 0 &&
                       (busy = pool_least_busy_worker(pool));) {
        if (pool->keep_surplus_until > scheduler->now)
            return pool->keep_surplus_until;
        worker_retire(scheduler, busy);
    }
    return NEVER;
}

/* The last working worker is not reaped while new ones fail to start, or while a successor is still
 * starting. */
static bool has_last_good_worker(const Pool *pool) {
    return (pool->failing || pool->successor) && pool_ready_workers(pool) - pool->retiring <= 1;
}

static Usec reap_idle(Scheduler *scheduler, Pool *pool, int64_t min) {
    for (Worker *oldest; pool->size - (pool->successor != nullptr) > min && !has_last_good_worker(pool) &&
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

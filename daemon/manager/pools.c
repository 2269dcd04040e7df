/* Copies a pool's changes between the scheduler and the store. */
#include "manager/pools.h"

#include <inttypes.h>

#include "base/clock.h"

static void on_saved(StoreRequest *request) {
    free(container_of(request, SavePool, request));
}

void pools_save(Store *store, const Pool *pool) {
    SavePool *save = NEW(SavePool);
    Usec throttled_for = pool->rate_window.throttled_until - monotonic_now();

    save->changes = (PoolChanges){
        pool->name,   pool->offset_from.min, pool->offset_from.max,
        pool->offset, pool->paused,          throttled_for > 0 ? wall_now() + throttled_for : 0};
    store_save_pool(store, save, on_saved);
}

void pools_restore(Scheduler *scheduler, const PoolChanges *changes) {
    Pool *pool = scheduler_restore_pool(scheduler, changes->name);

    pool_restore_offset(pool, changes->offset, (Bounds){changes->min_workers, changes->max_workers});
    scheduler_set_paused(scheduler, pool, changes->paused);
    rate_throttle(pool, scheduler->now + MIN(changes->throttled_until - wall_now(), RETRY_AFTER_MAX));
}

void pools_follow_file(Scheduler *scheduler, Store *store, Words *changes) {
    int64_t minimums = scheduler_sum_of_minimums(scheduler);

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        int64_t offset = pool->offset;
        OffsetReview review = scheduler_review_offset(scheduler, pool, minimums);
        if (review == OFFSET_KEPT)
            continue;
        words_printf(changes, "pool %s: offset %+" PRId64 " -> 0, as %s", pool->name, offset,
                     review == OFFSET_DROPPED_FOR_BOUNDS ? "its bounds have changed"
                                                         : "it would pass max_total_workers");
        pools_save(store, pool);
    }
}

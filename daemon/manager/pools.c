#include "manager/pools.h"

#include <inttypes.h>

static void on_saved(StoreRequest *request) {
    free(container_of(request, SavePool, request));
}

void pools_save(Manager *manager, Pool *pool) {
    SavePool *save = NEW(SavePool);

    if (pool->configured)
        pool->offset_from = (Bounds){pool->limits.min_workers, pool->limits.max_workers};
    save->changes =
        (PoolChanges){pool->name, pool->offset_from.min, pool->offset_from.max, pool->offset, pool->paused};
    store_save_pool(manager->store, save, on_saved);
}

void pools_restore(Manager *manager, const PoolChanges *changes) {
    Pool *pool = scheduler_restore_pool(&manager->scheduler, changes->name);

    pool->offset_from = (Bounds){changes->min_workers, changes->max_workers};
    pool->offset = changes->offset;
    pool->paused = changes->paused;
}

void pools_follow_file(Manager *manager, Words *changes) {
    const Scheduler *scheduler = &manager->scheduler;
    int64_t reserved = 0;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        reserved += pool_bounds(pool).min;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        bool moved = pool->offset_from.min != pool->limits.min_workers ||
                     pool->offset_from.max != pool->limits.max_workers;
        bool too_many =
            pool->offset > 0 && MAX(pool_bounds(pool).max, reserved) > scheduler->max_total_workers;
        if (pool->offset == 0 || !pool->configured || !(moved || too_many))
            continue;
        words_printf(changes, "pool %s: offset %+" PRId64 " -> 0, as %s", pool->name, pool->offset,
                     moved ? "its bounds have changed" : "it would pass max_total_workers");
        pool->offset = 0;
        pools_save(manager, pool);
    }
}

#include "manager/pools.h"

#include <inttypes.h>

static void on_saved(StoreRequest *request) {
    free(container_of(request, SavePool, request));
}

void pools_save(Manager *manager, Pool *pool) {
    SavePool *save = NEW(SavePool);

    save->changes =
        (PoolChanges){pool->name, pool->offset_from.min, pool->offset_from.max, pool->offset, pool->paused};
    store_save_pool(manager->store, save, on_saved);
}

void pools_restore(Manager *manager, const PoolChanges *changes) {
    Pool *pool = scheduler_restore_pool(&manager->scheduler, changes->name);

    pool_restore_offset(pool, changes->offset, (Bounds){changes->min_workers, changes->max_workers});
    scheduler_set_paused(&manager->scheduler, pool, changes->paused);
}

void pools_follow_file(Manager *manager, Words *changes) {
    LIST_FOR_EACH(Pool, pool, &manager->scheduler.pools, in_scheduler) {
        int64_t offset = pool->offset;
        OffsetReview review = scheduler_review_offset(&manager->scheduler, pool);
        if (review == OFFSET_KEPT)
            continue;
        words_printf(changes, "pool %s: offset %+" PRId64 " -> 0, as %s", pool->name, offset,
                     review == OFFSET_DROPPED_FOR_BOUNDS ? "its bounds have changed"
                                                         : "it would pass max_total_workers");
        pools_save(manager, pool);
    }
}

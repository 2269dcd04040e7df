#include "manager/pools.h"

static void on_saved(StoreRequest *request) {
    free(OWNER(request, SavePool, request));
}

void pools_save(Manager *manager, const Pool *pool) {
    SavePool *save = NEW(SavePool);

    save->changes = (PoolChanges){pool->settings.name, pool->settings.min_workers, pool->settings.max_workers,
                                  pool->offset};
    store_save_pool(manager->store, save, on_saved);
}

void pools_restore(Manager *manager, const PoolChanges *changes) {
    Pool *pool = scheduler_find_pool(&manager->scheduler, changes->name);

    if (!pool || changes->offset == 0)
        return;
    if (changes->min_workers == pool->settings.min_workers &&
        changes->max_workers == pool->settings.max_workers) {
        pool->offset = changes->offset;
        return;
    }
    log_info("the bounds of pool %s have changed in the file, so `add` and `remove` no longer count",
             changes->name);
    pools_save(manager, pool);
}

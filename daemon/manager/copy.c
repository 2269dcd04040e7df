/* Pauses the pools of a new copy, and explains that. */
#include "manager/copy.h"

#include "base/log.h"
#include "manager/pools.h"
#include "store/copy.h"
#include "store/hooks.h"

const char *copy_explanation(const Store *store) {
    switch (store_copy_kind(store)) {
    case COPY_BACKUP:
        return "this store is a backup, so every pool was paused; the original may have run the queued jobs "
               "since, so cancel those that must not run again, and then `wpctl resume`";
    case COPY_WITHOUT_LOG:
        return "wpd.db was copied without wpd.db-wal while it was in use, so every pool was paused; recent jobs "
               "may be missing and queued ones may have run already, so cancel those that must not run again, "
               "and then `wpctl resume`; `wpctl backup` makes a whole copy";
    default:
        return nullptr;
    }
}

void copy_pause_pools(Scheduler *scheduler, Store *store) {
    const char *explanation = copy_explanation(store);

    if (explanation)
        log_warning("%s", explanation);
    if (!store_is_new_copy(store))
        return;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (pool_is_in_use(pool) || (pool_runs_hooks(pool) && store_has_hooks(store))) {
            scheduler_set_paused(scheduler, pool, true);
            pools_save(store, pool);
        }
    store_note_copy_paused(store);
}

void copy_note_resume(Store *store, Retention *retention) {
    if (store_copy_kind(store) == COPY_NONE)
        return;
    store_accept_copy(store);
    retention_review(retention, 0);
}

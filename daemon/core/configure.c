#include "core/configure.h"

#include <inttypes.h>

#include "core/deadlock.h"

void scheduler_configure(Scheduler *scheduler, const Settings *settings) {
    scheduler->max_total_workers = settings->max_total_workers;
    scheduler->stop_timeout = settings->stop_timeout;
    resources_configure(scheduler, settings);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        pool->configured = false;
        needs_free(&pool->needs);
    }
    for (size_t i = 0; i < settings->pool_count; i++) {
        Pool *pool = scheduler_restore_pool(scheduler, settings->pools[i].name);
        pool->configured = true;
        pool->limits = settings->pools[i].limits;
        pool->needs = needs_from_words(scheduler, &settings->pools[i].need);
    }
}

/* Their words stay the same while things get better, so that a standing one is known again. */
static void add_lane_objections(Buffer *objections, const Scheduler *scheduler, const Lane *lane) {
    const Pool *pool = lane->share->pool;

    if (pool->configured && !lane_suits_pool(lane))
        buffer_printf(objections, "pool %s has unfinished %s, and would have %s handler%c", pool->name,
                      lane->payloads ? "payloads" : "commands", lane->payloads ? "no" : "a", 0);
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler) {
        int64_t need = lane->payloads ? 0 : lane_need(lane, resource);
        if (need > resource->size)
            buffer_printf(objections,
                          "unfinished jobs of pool %s need %" PRId64
                          " slot%s of %s, which would have fewer%c",
                          pool->name, need, plural(need), resource->name, 0);
    }
}

Buffer scheduler_objections(Scheduler *scheduler) {
    Buffer objections = {0};

    LIST_FOR_EACH(User, user, &scheduler->users, in_scheduler)
        LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
            if (resource->size == 0 && needs_of(&user->held, resource) > 0)
                buffer_printf(&objections, "running jobs hold slots of %s, which would be gone%c",
                              resource->name, 0);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(Share, share, &pool->queue.shares, in_queue)
            LIST_FOR_EACH(Lane, lane, &share->lanes, in_share)
                add_lane_objections(&objections, scheduler, lane);

    AUTO_FREE char *deadlock = deadlock_explain(scheduler, NULL);
    if (deadlock)
        buffer_add_word(&objections, deadlock);
    return objections;
}

/* A pool that has left the file has its limits from an earlier one, and new pools are at the end. */
static void restore_pools(Scheduler *scheduler, const Buffer *former_limits) {
    const PoolLimits *limits = (const PoolLimits *)former_limits->data;
    size_t left = former_limits->size / sizeof *limits;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        if (left == 0) {
            scheduler_drop_pool(scheduler, pool);
        } else {
            pool->limits = *limits++;
            left--;
        }
    }
}

char *scheduler_reconfigure(Scheduler *scheduler, const Settings *old, const Settings *new) {
    AUTO_BUFFER Buffer standing = scheduler_objections(scheduler);
    AUTO_BUFFER Buffer former_limits = {0};

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        buffer_add(&former_limits, &pool->limits, sizeof pool->limits);
    scheduler_configure(scheduler, new);

    AUTO_BUFFER Buffer objections = scheduler_objections(scheduler);
    FOR_EACH_WORD(objection, &objections)
        if (!buffer_has_word(&standing, objection)) {
            scheduler_configure(scheduler, old);
            restore_pools(scheduler, &former_limits);
            return xstrdup(objection);
        }
    return NULL;
}

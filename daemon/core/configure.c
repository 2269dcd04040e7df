/* Applies settings. A reload applies the new ones, looks for conflicts, and restores the old if it finds
 * any. */
#include "core/configure.h"

#include <inttypes.h>

#include "core/deadlock.h"

static void set_limits(Pool *pool, const PoolLimits *limits) {
    bool group_limit_changes = pool->limits.group_limit != limits->group_limit;

    pool->limits = *limits;
    if (group_limit_changes)
        LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
            user_queue_review_groups(user_queue);
}

/* The differences between command pools and handler pools are turned into plain values here, so that most
 * rules need not test the pool's kind. */
static void configure_pool(Scheduler *scheduler, const PoolSettings *settings) {
    Pool *pool = scheduler_restore_pool(scheduler, settings->name);
    Needs needs = needs_from_words(scheduler, &settings->need);

    pool->configured = true;
    set_limits(pool, &settings->limits);
    if (pool->limits.concurrency > 1 || pool->limits.rate.count > 0)
        pool->limits.prefetch = 1;
    if (pool->limits.kind == KIND_PAYLOAD) {
        pool->worker_needs = needs;
    } else {
        pool->job_needs = needs;
        pool_limit_to_commands(pool);
    }
}

void scheduler_configure(Scheduler *scheduler, const Settings *settings) {
    scheduler->max_total_workers = settings->max_total_workers;
    scheduler->stop_timeout = settings->stop_timeout;
    resources_configure(scheduler, settings);
    scheduler_unpark_all(scheduler);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        pool->configured = false;
        pool_clear_needs(pool);
    }
    for (size_t i = 0; i < settings->pool_count; i++) {
        configure_pool(scheduler, &settings->pools[i]);
    }
}

typedef enum ConflictKind {
    CONFLICT_SLOTS_HELD,
    CONFLICT_HANDLER_ADDED,
    CONFLICT_HANDLER_REMOVED,
    CONFLICT_TOO_FEW_SLOTS,
    CONFLICT_DEADLOCK,
} ConflictKind;

/* A reason why some unfinished jobs cannot end. Fields that its kind has no use for are zero. */
typedef struct Conflict {
    ConflictKind kind;
    const Pool *pool;
    const Resource *resource;
    int64_t need;
    JobId stuck;
} Conflict;

typedef ARRAY_OF(Conflict) ConflictArray;
typedef ARRAY_OF(PoolLimits) LimitsArray;

static void add_subqueue_conflicts(ConflictArray *conflicts, const Subqueue *subqueue) {
    const Pool *pool = subqueue->user_queue->pool;

    if (pool->configured && !subqueue_suits_pool(subqueue))
        ARRAY_ADD(conflicts, (Conflict){subqueue->kind == KIND_PAYLOAD ? CONFLICT_HANDLER_REMOVED
                                                                       : CONFLICT_HANDLER_ADDED,
                                        pool});
    FOR_EACH_NEED(need, subqueue)
        if (need.count > need.resource->size)
            ARRAY_ADD(conflicts, (Conflict){CONFLICT_TOO_FEW_SLOTS, pool, need.resource, need.count});
}

static ConflictArray find_conflicts(Scheduler *scheduler) {
    AUTO_IDSET IdSet stuck = deadlock_find_all(scheduler);
    ConflictArray conflicts = {};

    LIST_FOR_EACH(User, user, &scheduler->users, in_scheduler)
        LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
            if (resource->size == 0 && needs_of(&user->held, resource) > 0)
                ARRAY_ADD(&conflicts, (Conflict){CONFLICT_SLOTS_HELD, .resource = resource});
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
            LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue)
                add_subqueue_conflicts(&conflicts, subqueue);
    FOR_EACH_ID(job, &stuck)
        ARRAY_ADD(&conflicts, (Conflict){CONFLICT_DEADLOCK, .stuck = job});
    return conflicts;
}

static bool is_among(const Conflict *conflict, const ConflictArray *conflicts) {
    ARRAY_FOR_EACH(other, conflicts)
        if (other->kind == conflict->kind && other->pool == conflict->pool &&
            other->resource == conflict->resource && other->need == conflict->need &&
            other->stuck == conflict->stuck)
            return true;
    return false;
}

static char *describe_conflict(Scheduler *scheduler, const Conflict *conflict) {
    switch (conflict->kind) {
    case CONFLICT_SLOTS_HELD:
        return xasprintf("running jobs hold slots of %s, which would be gone", conflict->resource->name);
    case CONFLICT_HANDLER_ADDED:
        return xasprintf("pool %s has unfinished commands, and would have a handler", conflict->pool->name);
    case CONFLICT_HANDLER_REMOVED:
        return xasprintf("pool %s has unfinished payloads, and would have no handler", conflict->pool->name);
    case CONFLICT_TOO_FEW_SLOTS:
        return xasprintf("unfinished jobs of pool %s need %" PRId64 " slot%s of %s, which would have fewer",
                         conflict->pool->name, conflict->need, plural(conflict->need),
                         conflict->resource->name);
    default:
        return deadlock_explain(scheduler, conflict->stuck);
    }
}

static char *find_conflict_beyond(Scheduler *scheduler, const ConflictArray *known) {
    ConflictArray conflicts = find_conflicts(scheduler);
    char *description = nullptr;

    ARRAY_FOR_EACH(conflict, &conflicts)
        if (!description && !is_among(conflict, known))
            description = describe_conflict(scheduler, conflict);
    ARRAY_FREE(&conflicts);
    return description;
}

char *scheduler_find_conflict(Scheduler *scheduler) {
    return find_conflict_beyond(scheduler, &(ConflictArray){});
}

/* Undoes what applying the old settings again cannot undo. A pool that is not in the old file gets its
 * former limits back. Pools that the refused file added are at the end of the list, and are dropped. */
static void restore_pools(Scheduler *scheduler, const LimitsArray *former_limits) {
    const PoolLimits *limits = former_limits->items;
    size_t left = former_limits->count;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        if (left == 0) {
            scheduler_drop_pool(scheduler, pool);
        } else {
            set_limits(pool, limits++);
            left--;
        }
    }
}

char *scheduler_reconfigure(Scheduler *scheduler, const Settings *old, const Settings *new) {
    ConflictArray known = find_conflicts(scheduler);
    LimitsArray former_limits = {};

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        ARRAY_ADD(&former_limits, pool->limits);
    scheduler_configure(scheduler, new);

    char *conflict = find_conflict_beyond(scheduler, &known);
    if (conflict) {
        scheduler_configure(scheduler, old);
        restore_pools(scheduler, &former_limits);
    }
    ARRAY_FREE(&known);
    ARRAY_FREE(&former_limits);
    return conflict;
}

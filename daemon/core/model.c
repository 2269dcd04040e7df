/* Looks up the scheduler's pools and jobs, and queues its actions. */
#include "core/model.h"

/* This keeps a million jobs that become due together from holding everything else up. */
constexpr int64_t STEPS_AT_ONCE = 4096;

Pool *scheduler_find_pool(const Scheduler *scheduler, const char *name) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (streq(pool->name, name))
            return pool;
    return nullptr;
}

Pool *scheduler_restore_pool(Scheduler *scheduler, const char *name) {
    Pool *pool = scheduler_find_pool(scheduler, name);

    if (!pool) {
        pool = NEW(Pool);
        pool->name = xstrdup(name);
        pool->limits.kill_timeout = DEFAULT_KILL_TIMEOUT; /* for jobs that are adopted */
        pool->limits.job_timeout = NEVER;
        pool->limits.group_limit = UNLIMITED;
        pool_limit_to_commands(pool);
        list_append(&scheduler->pools, &pool->in_scheduler);
    }
    return pool;
}

void scheduler_drop_pool(Scheduler *scheduler, Pool *pool) {
    list_remove(&scheduler->pools, &pool->in_scheduler);
    queue_free(&pool->queue);
    pool_clear_needs(pool);
    ARRAY_FREE(&pool->rate_window.starts);
    free(pool->name);
    free(pool);
}

Subqueue *scheduler_subqueue(Scheduler *scheduler, const char *pool, uid_t user, const Words *needs,
                             JobKind kind) {
    return pool_subqueue(scheduler_restore_pool(scheduler, pool), scheduler_user(scheduler, user),
                         needs_from_words(scheduler, needs), kind, false);
}

Job *scheduler_job_from(const Scheduler *scheduler, JobId id) {
    return container_of_or_null(tree_from(&scheduler->jobs, &(Job){.id = id}.by_id), Job, by_id);
}

Job *scheduler_find_job(const Scheduler *scheduler, JobId id) {
    Job *job = scheduler_job_from(scheduler, id);

    return job && job->id == id ? job : nullptr;
}

Job *scheduler_job_among(const Scheduler *scheduler, const IdSet *jobs, JobId from) {
    for (JobId id = idset_from(jobs, from); id;) {
        Job *job = scheduler_job_from(scheduler, id);
        if (!job || idset_contains(jobs, job->id))
            return job;
        id = idset_from(jobs, job->id);
    }
    return nullptr;
}

bool scheduler_take_step(Scheduler *scheduler) {
    if (scheduler->steps_at != scheduler->now)
        scheduler->steps = 0;
    scheduler->steps_at = scheduler->now;
    return scheduler->steps++ < STEPS_AT_ONCE;
}

void scheduler_emit(Scheduler *scheduler, Action action) {
    ARRAY_ADD(&scheduler->actions, action);
}

void scheduler_unpark_all(Scheduler *scheduler) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
            user_queue_unpark_all(user_queue);
}

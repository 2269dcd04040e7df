/* The scheduler's own state: its pools, its jobs and the actions that it has asked for. */
#include "core/scheduler.h"

#include "core/deadline.h"
#include "core/dispatch.h"
#include "core/renewal.h"

enum {
    SUBQUEUES_LOOKED_AT = 8
};

/* So that a million jobs which become due together hold nothing else up. */
static const int64_t STEPS_AT_ONCE = 4096;

static int compare_ids(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, Job, by_id)->id, container_of(b, Job, by_id)->id);
}

void scheduler_init(Scheduler *scheduler) {
    *scheduler = (Scheduler){
        .jobs.compare = compare_ids,
        .deadlines.compare = worker_compare_deadlines,
        .waits.compare = wait_compare,
        .edges.compare = edge_compare,
        .due_gates.compare = gate_compare,
        .batches.compare = live_batch_compare,
        .subqueues_looked_at = SUBQUEUES_LOOKED_AT,
        .stop_deadline = NEVER,
    };
}

void scheduler_free(Scheduler *scheduler) {
    for (Job *job; (job = scheduler_job_from(scheduler, 1)); free(job)) {
        if (job->location == IN_GATE)
            gate_remove(scheduler, job);
        else if (job->location == IN_QUEUE)
            queue_remove(job);
        tree_remove(&scheduler->jobs, &job->by_id);
        live_batch_remove(scheduler, job);
        subqueue_unref(&job->subqueue);
    }
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        scheduler_drop_pool(scheduler, pool);
    resources_free(scheduler);
    users_free(scheduler);
    ARRAY_FREE(&scheduler->actions);
}

Pool *scheduler_find_pool(const Scheduler *scheduler, const char *name) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (streq(pool->name, name))
            return pool;
    return NULL;
}

Pool *scheduler_restore_pool(Scheduler *scheduler, const char *name) {
    Pool *pool = scheduler_find_pool(scheduler, name);

    if (!pool) {
        pool = NEW(Pool);
        pool->name = xstrdup(name);
        list_append(&scheduler->pools, &pool->in_scheduler);
    }
    return pool;
}

void scheduler_drop_pool(Scheduler *scheduler, Pool *pool) {
    list_remove(&scheduler->pools, &pool->in_scheduler);
    queue_free(&pool->queue);
    needs_free(&pool->needs);
    free(pool->name);
    free(pool);
}

Subqueue *scheduler_subqueue(Scheduler *scheduler, const char *pool, uid_t user, const Words *needs,
                             bool payloads) {
    return pool_subqueue(scheduler_restore_pool(scheduler, pool), scheduler_user(scheduler, user),
                         needs_from_words(scheduler, needs), payloads, false);
}

Job *scheduler_job_from(const Scheduler *scheduler, JobId id) {
    return container_of_or_null(tree_from(&scheduler->jobs, &(Job){.id = id}.by_id), Job, by_id);
}

Job *scheduler_find_job(const Scheduler *scheduler, JobId id) {
    Job *job = scheduler_job_from(scheduler, id);

    return job && job->id == id ? job : NULL;
}

Job *scheduler_job_among(const Scheduler *scheduler, const IdSet *jobs, JobId from) {
    for (JobId id = idset_from(jobs, from); id;) {
        Job *job = scheduler_job_from(scheduler, id);
        if (!job || idset_contains(jobs, job->id))
            return job;
        id = idset_from(jobs, job->id);
    }
    return NULL;
}

void scheduler_forget_job(Scheduler *scheduler, Job *job, JobState state, bool stored) {
    Counters *counters = &job_pool(job)->counters;

    if (stored)
        counters->ended[state]++;
    else
        counters->submitted--;
    tree_remove(&scheduler->jobs, &job->by_id);
    waits_pass(scheduler, job->id);
    gates_pass(scheduler, job->id, state);
    live_batch_remove(scheduler, job);
    subqueue_unref(&job->subqueue);
    free(job);
}

void scheduler_end_unstarted(Scheduler *scheduler, Job *job, StopReason stop_reason, JobId cause) {
    if (job->location == IN_GATE)
        gate_remove(scheduler, job);
    else
        queue_remove(job);
    scheduler_emit(scheduler, (Action){ACTION_END_JOB, .job = job->id, .stop_reason = stop_reason,
                                       .cause = cause, .pool = job_pool(job)});
    scheduler_forget_job(scheduler, job, stop_reason_state(stop_reason), stop_reason != STOP_NOT_STORED);
}

bool scheduler_cancel(Scheduler *scheduler, Job *job, StopReason stop_reason) {
    if (job->location == ON_WORKER && job->attempt->stage != ATTEMPT_RESERVED) {
        attempt_stop(scheduler, job->attempt, stop_reason);
        return false;
    }
    if (job->location == ON_WORKER)
        scheduler_attempt_returned(scheduler, job->attempt);
    scheduler_end_unstarted(scheduler, job, stop_reason, 0);
    return true;
}

void scheduler_set_priority(Job *job, int32_t priority) {
    bool queued = job->location == IN_QUEUE;

    if (queued)
        queue_remove(job);
    job->priority = priority;
    if (queued)
        queue_add(job);
}

bool job_is_banned(const Scheduler *scheduler, const Job *job) {
    LIST_FOR_EACH(Ban, ban, &scheduler->bans, node)
        if (idset_contains(ban->jobs, job->id))
            return true;
    return job_is_halted(job) && idset_contains(&job->batch->jobs, job->id);
}

bool scheduler_take_step(Scheduler *scheduler) {
    if (scheduler->steps_at != scheduler->now)
        scheduler->steps = 0;
    scheduler->steps_at = scheduler->now;
    return scheduler->steps++ < STEPS_AT_ONCE;
}

void scheduler_stop(Scheduler *scheduler) {
    scheduler->stop_deadline = usec_after(scheduler->now, scheduler->stopping ? 0 : scheduler->stop_timeout);
    scheduler->stopping = true;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        pool_take_back_reserved(scheduler, pool);
}

static Usec enforce_stop_deadline(Scheduler *scheduler) {
    if (scheduler->stop_deadline > scheduler->now)
        return scheduler->stop_deadline;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        FOR_EACH_ATTEMPT(attempt, pool)
            attempt_stop(scheduler, attempt, STOP_SHUTDOWN);
    return NEVER;
}

Usec scheduler_tick(Scheduler *scheduler) {
    Usec next = enforce_stop_deadline(scheduler), due = workers_expire(scheduler);

    next = MIN(next, due);
    due = halts_advance(scheduler);
    next = MIN(next, due);
    due = gates_release(scheduler);
    next = MIN(next, due);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        due = admissions_review(scheduler, pool);
        next = MIN(next, due);
    }

    /* An abandoned job, or one that is let in, changes what follows. */
    if (scheduler->actions.count > 0)
        return next;
    dispatch(scheduler);
    if (admissions_serve(scheduler))
        return next;
    bool pressing = scheduler->child_starved || scheduler_is_over_cap(scheduler);
    if (pressing || scheduler->job_starved)
        pools_make_room(scheduler, pressing);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        renewal_advance(scheduler, pool);
        meter_advance(&pool->meter, scheduler->now, pool->running - pool->reserved, pool_bounds(pool).max);
        pool->meter.peak_workers = MAX(pool->meter.peak_workers, pool->size);
        due = pool_shrink(scheduler, pool);
        next = MIN(next, due);
    }
    return next;
}

void scheduler_emit(Scheduler *scheduler, Action action) {
    ARRAY_ADD(&scheduler->actions, action);
}

bool scheduler_next_action(Scheduler *scheduler, Action *action) {
    if (scheduler->actions_taken == scheduler->actions.count) {
        scheduler->actions.count = scheduler->actions_taken = 0;
        return false;
    }
    *action = scheduler->actions.items[scheduler->actions_taken++];
    return true;
}

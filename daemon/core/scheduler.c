/* The scheduler's own state: its pools, its jobs and the actions that it has asked for. */
#include "core/scheduler.h"

static int compare_ids(const TreeNode *a, const TreeNode *b) {
    return COMPARE(OWNER(a, Job, by_id)->id, OWNER(b, Job, by_id)->id);
}

void scheduler_init(Scheduler *scheduler) {
    *scheduler = (Scheduler){
        .jobs.compare = compare_ids,
        .deadlines.compare = attempt_compare_deadlines,
        .waits.compare = wait_compare,
        .stop_deadline = NEVER,
    };
}

void scheduler_free(Scheduler *scheduler) {
    for (TreeNode *node; (node = tree_first(&scheduler->jobs));) {
        tree_remove(&scheduler->jobs, node);
        free(OWNER(node, Job, by_id));
    }
    for (Pool *pool; (pool = LIST_POP(&scheduler->pools, Pool, in_scheduler));) {
        queue_free(&pool->queue);
        free(pool->settings.name);
        free(pool);
    }
    buffer_free(&scheduler->actions);
}

Pool *scheduler_find_pool(const Scheduler *scheduler, const char *name) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (streq(pool->settings.name, name))
            return pool;
    return NULL;
}

Pool *scheduler_restore_pool(Scheduler *scheduler, const char *name) {
    Pool *pool = scheduler_find_pool(scheduler, name);

    if (!pool) {
        pool = NEW(Pool);
        pool->settings.name = xstrdup(name);
        list_append(&scheduler->pools, &pool->in_scheduler);
    }
    return pool;
}

void scheduler_configure(Scheduler *scheduler, const Settings *settings) {
    scheduler->max_total_workers = settings->max_total_workers;
    scheduler->stop_timeout = settings->stop_timeout;
    for (size_t i = 0; i < settings->pool_count; i++) {
        Pool *pool = scheduler_restore_pool(scheduler, settings->pools[i].name);
        char *name = pool->settings.name;
        pool->settings = settings->pools[i];
        pool->settings.name = name;
        pool->configured = true;
    }
}

Job *scheduler_job_from(const Scheduler *scheduler, JobId id) {
    return OWNER_OR_NULL(tree_from(&scheduler->jobs, &(Job){.id = id}.by_id), Job, by_id);
}

Job *scheduler_find_job(const Scheduler *scheduler, JobId id) {
    Job *job = scheduler_job_from(scheduler, id);

    return job && job->id == id ? job : NULL;
}

void scheduler_restore_job(Scheduler *scheduler, const Ticket *ticket, JobId id) {
    Job *job = NEW(Job);

    *job = (Job){.id = id, .lane = pool_lane(ticket->pool, ticket->user), .priority = ticket->priority};
    tree_insert(&scheduler->jobs, &job->by_id);
    queue_add(job);
}

void scheduler_forget_job(Scheduler *scheduler, Job *job, JobState state, bool stored) {
    Counters *counters = &job_pool(job)->counters;

    if (stored)
        counters->ended[state]++;
    else
        counters->submitted--;
    tree_remove(&scheduler->jobs, &job->by_id);
    waits_pass(scheduler, job->id);
    free(job);
}

bool scheduler_cancel(Scheduler *scheduler, Job *job, Verdict verdict) {
    if (job->state == JOB_RUNNING && job->attempt->stage != ATTEMPT_RESERVED) {
        attempt_stop(scheduler, job->attempt, verdict);
        return false;
    }
    if (job->state == JOB_RUNNING)
        attempt_take_back(scheduler, job->attempt);
    queue_remove(job);
    scheduler_emit(scheduler, (Action){ACTION_END_JOB, .job = job->id, .verdict = verdict});
    scheduler_forget_job(scheduler, job, verdict_state(verdict), verdict != VERDICT_NOT_STORED);
    return true;
}

void scheduler_stop(Scheduler *scheduler) {
    scheduler->stop_deadline = usec_after(scheduler->now, scheduler->stopping ? 0 : scheduler->stop_timeout);
    scheduler->stopping = true;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker)
                if (attempt->stage == ATTEMPT_RESERVED)
                    attempt_take_back(scheduler, attempt);
}

void scheduler_emit(Scheduler *scheduler, Action action) {
    buffer_add(&scheduler->actions, &action, sizeof action);
}

bool scheduler_next_action(Scheduler *scheduler, Action *action) {
    if (scheduler->actions_taken == scheduler->actions.size) {
        buffer_resize(&scheduler->actions, scheduler->actions_taken = 0);
        return false;
    }
    memcpy(action, scheduler->actions.data + scheduler->actions_taken, sizeof *action);
    scheduler->actions_taken += sizeof *action;
    return true;
}

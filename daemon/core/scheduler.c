/* The tick, which applies all of the core's rules in order, and the events that concern the whole daemon. */
#include "core/scheduler.h"

#include "core/dispatch.h"

constexpr int SUBQUEUES_LOOKED_AT = 8;

static int compare_ids(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, Job, by_id)->id, container_of(b, Job, by_id)->id);
}

void scheduler_init(Scheduler *scheduler, unsigned random_seed) {
    *scheduler = (Scheduler){
        .jobs.compare = compare_ids,
        .deadlines.compare = deadline_compare,
        .waits.compare = wait_compare,
        .edges.compare = edge_compare,
        .label_edges_by_job.compare = label_edge_compare,
        .due_gates.compare = gate_compare,
        .batches.compare = live_batch_compare,
        .subqueues_looked_at = SUBQUEUES_LOOKED_AT,
        .stop_deadline = NEVER,
        .random_state = random_seed,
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
        group_remove_member(job);
        group_release_job(job);
        subqueue_unref(&job->subqueue);
    }
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        scheduler_drop_pool(scheduler, pool);
    resources_free(scheduler);
    users_free(scheduler);
    ARRAY_FREE(&scheduler->actions);
}

void scheduler_set_time(Scheduler *scheduler, Usec now) {
    scheduler->now = now;
}

void scheduler_set_disk_full(Scheduler *scheduler, bool full) {
    scheduler->disk_is_full = full;
}

void scheduler_set_paused(Scheduler *scheduler, Pool *pool, bool paused) {
    pool->paused = paused;
    if (paused)
        pool_take_back_reserved(scheduler, pool);
    else
        pool->rate_window.throttled_until = 0;
}

void scheduler_restore_last_id(Scheduler *scheduler, JobId last_id) {
    scheduler->last_id = last_id;
}

void scheduler_close(Scheduler *scheduler) {
    scheduler->closed = true;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        pool_take_back_reserved(scheduler, pool);
}

void scheduler_stop(Scheduler *scheduler) {
    bool is_second = scheduler->stopping && !scheduler->leaves_commands;

    scheduler->stop_deadline = usec_after(scheduler->now, is_second ? 0 : scheduler->stop_timeout);
    scheduler->stopping = true;
    scheduler->closed &= !scheduler->leaves_commands;
    scheduler->leaves_commands = false;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        pool_take_back_reserved(scheduler, pool);
}

void scheduler_stop_for_restart(Scheduler *scheduler) {
    if (scheduler->stopping)
        return;
    scheduler_stop(scheduler);
    scheduler->leaves_commands = true;
}

static bool is_left_running(const Scheduler *scheduler, const Worker *worker) {
    return scheduler->leaves_commands && worker->kind == KIND_COMMAND;
}

bool scheduler_has_drained(const Scheduler *scheduler) {
    if (!scheduler->leaves_commands)
        return scheduler->stopping && scheduler->worker_count == scheduler->workers_leaked;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            if (worker->phase != WORKER_LEAKED && !is_left_running(scheduler, worker))
                return false;
    return true;
}

/* A frozen job could not use the time that a stop gives it. */
static void stop_frozen_jobs(Scheduler *scheduler) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        FOR_EACH_ATTEMPT(attempt, pool)
            if (attempt_is_frozen(attempt))
                attempt_stop(scheduler, attempt, STOP_SHUTDOWN);
}

static Usec enforce_stop_deadline(Scheduler *scheduler) {
    if (scheduler->stopping && !scheduler->leaves_commands)
        stop_frozen_jobs(scheduler);
    if (scheduler->stop_deadline > scheduler->now)
        return scheduler->stop_deadline;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        pool_take_back_reserved(scheduler, pool); /* children, whose workers may take long to start */
        FOR_EACH_ATTEMPT(attempt, pool)
            if (!is_left_running(scheduler, attempt->worker))
                attempt_stop(scheduler, attempt, STOP_SHUTDOWN);
    }
    return NEVER;
}

Usec scheduler_tick(Scheduler *scheduler) {
    Usec next = enforce_stop_deadline(scheduler), due = deadlines_expire(scheduler);

    scheduler->admitted = nullptr;
    next = MIN(next, due);
    due = halts_advance(scheduler);
    next = MIN(next, due);
    due = jobs_release_due(scheduler);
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
    bool is_urgent = scheduler->child_starved || scheduler_is_over_cap(scheduler);
    if (is_urgent || scheduler->job_starved)
        pools_make_room(scheduler, is_urgent);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        renewal_advance(scheduler, pool);
        meter_advance(&pool->meter, scheduler->now, pool->running - pool->reserved, pool_places(pool));
        pool->meter.peak_workers = MAX(pool->meter.peak_workers, pool->size);
        due = pool_shrink(scheduler, pool);
        next = MIN(next, due);
        due = rate_allows_at(pool);
        next = MIN(next, due > scheduler->now ? due : NEVER);
    }
    return next;
}

bool scheduler_next_action(Scheduler *scheduler, Action *action) {
    if (scheduler->actions_taken == scheduler->actions.count) {
        scheduler->actions.count = scheduler->actions_taken = 0;
        return false;
    }
    *action = scheduler->actions.items[scheduler->actions_taken++];
    return true;
}

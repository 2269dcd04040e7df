/* Letting jobs into a queue, and from there onto workers. */
#include "core/scheduler.h"

static bool has_free_place(const Scheduler *scheduler, const Pool *pool) {
    return pool->running < pool_bounds_now(scheduler, pool).max && pool_can_supply_worker(scheduler, pool);
}

static void dispatch(Scheduler *scheduler, Pool *pool) {
    for (Job *job; has_free_place(scheduler, pool) && (job = queue_next(&pool->queue));)
        attempt_create(scheduler, job, pool_take_worker(scheduler, pool));
}

/* A job that would start at once needs no room in the queue. */
static bool has_room(Scheduler *scheduler, const Share *share) {
    Pool *pool = share->pool;

    if (share->queued >= pool->settings.queue_size)
        dispatch(scheduler, pool);
    return share->queued < pool->settings.queue_size || has_free_place(scheduler, pool);
}

JobId scheduler_submit(Scheduler *scheduler, const Ticket *ticket, const Admission *admission) {
    const Share *share = pool_lane(ticket->pool, ticket->user)->share;
    const Admission *first = LIST_FIRST(&share->admissions, Admission, in_share);

    if ((first && first != admission) || !has_room(scheduler, share))
        return 0;
    scheduler_restore_job(scheduler, ticket, ++scheduler->last_id);
    ticket->pool->counters.submitted++;
    if (share->queued > ticket->pool->settings.queue_size)
        dispatch(scheduler, ticket->pool);
    return scheduler->last_id;
}

void scheduler_join_line(Admission *admission) {
    admission->share = pool_lane(admission->ticket.pool, admission->ticket.user)->share;
    list_append(&admission->share->admissions, &admission->in_share);
}

void scheduler_leave_line(Admission *admission) {
    if (admission->share)
        list_remove(&TAKE(admission->share)->admissions, &admission->in_share);
}

static void admit(Scheduler *scheduler, Pool *pool) {
    LIST_FOR_EACH(Share, share, &pool->queue.shares, in_queue) {
        Admission *first = LIST_FIRST(&share->admissions, Admission, in_share);
        if (first && has_room(scheduler, share)) {
            scheduler_emit(scheduler, (Action){ACTION_ADMIT, .admission = first});
            return; /* the next tick sees what room is left */
        }
    }
}

static Usec enforce_stop_deadline(Scheduler *scheduler) {
    if (scheduler->stop_deadline > scheduler->now)
        return scheduler->stop_deadline;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker)
                attempt_stop(scheduler, attempt, VERDICT_SHUTDOWN);
    return NEVER;
}

Usec scheduler_tick(Scheduler *scheduler) {
    Usec next = enforce_stop_deadline(scheduler);
    Usec due = attempts_expire(scheduler);

    next = MIN(next, due);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        dispatch(scheduler, pool);
        admit(scheduler, pool);
        due = pool_adjust_size(scheduler, pool);
        next = MIN(next, due);
    }
    return next;
}

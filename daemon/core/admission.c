#include "core/admission.h"

#include "core/block.h"
#include "core/dispatch.h"
#include "core/lend.h"
#include "core/turns.h"

typedef enum Room {
    ROOM_NONE,
    ROOM_IN_QUEUE,
    ROOM_ON_WORKER,
    ROOM_IN_LENT_PLACE,
} Room;

int64_t pool_capacity(const Pool *pool) {
    const PoolLimits *limits = &pool->limits;

    return limits->queue == QUEUE_BOUNDED   ? limits->queue_size
           : limits->queue == QUEUE_HANDOFF ? 0
                                            : UNLIMITED;
}

int64_t share_room(const Share *share) {
    return pool_capacity(share->pool) - share->queued - share->waiting;
}

void admission_clear(Scheduler *scheduler, Admission *admission) {
    lane_unref(&admission->lane);
    live_batch_unref(scheduler, &admission->batch);
    hold_unref(scheduler, &admission->hold);
}

static bool pool_takes_jobs(const Scheduler *scheduler, const Pool *pool) {
    return pool->configured && !scheduler->closed;
}

static Attempt *host_of(const Scheduler *scheduler, const Admission *admission) {
    return admission->in_line ? admission->wait.lender : lend_candidate(scheduler, admission->waiter);
}

/* It must follow a dispatch, unless the queue has room. */
static Room find_room(const Scheduler *scheduler, const Admission *admission) {
    const Share *share = admission->lane->share;
    const Admission *first = LIST_FIRST(&share->admissions, Admission, in_share);
    const Attempt *host = host_of(scheduler, admission);
    bool its_turn = !first || first == admission;

    if (its_turn && share_room(share) > 0)
        return ROOM_IN_QUEUE;
    if (hold_is_in_force(scheduler, admission->hold))
        return ROOM_NONE;
    if (first ? its_turn && first->may_start : !lane_block(scheduler, admission->lane, NULL).reason)
        return ROOM_ON_WORKER;
    return host && !lane_block(scheduler, admission->lane, host).reason ? ROOM_IN_LENT_PLACE : ROOM_NONE;
}

Job *scheduler_restore_job(Scheduler *scheduler, const Admission *admission, JobId id) {
    Job *job = NEW(Job);

    *job = (Job){.id = id,
                 .lane = admission->lane,
                 .queued_at = scheduler->now,
                 .priority = admission->priority,
                 .goes_alone = admission->goes_alone || admission->batch,
                 .was_in_crash = admission->was_in_crash};
    if (admission->batch)
        live_batch_add(scheduler, admission->batch, job);
    job->lane->references++;
    tree_insert(&scheduler->jobs, &job->by_id);
    if (hold_is_in_force(scheduler, admission->hold))
        hold_add(scheduler, admission->hold, job);
    else
        queue_add(job);
    waits_note_unstarted(scheduler, job);
    return job;
}

static Job *add_job(Scheduler *scheduler, const Admission *admission) {
    admission_pool(admission)->counters.submitted++;
    return scheduler_restore_job(scheduler, admission, ++scheduler->last_id);
}

JobId scheduler_submit(Scheduler *scheduler, const Admission *admission) {
    const Share *share = admission->lane->share;

    if (share_room(share) <= 0)
        dispatch(scheduler);
    Room room = find_room(scheduler, admission);
    if (room == ROOM_NONE)
        return 0;
    Job *job = add_job(scheduler, admission);
    if (room != ROOM_IN_QUEUE && !job_is_halted(job))
        attempt_create(scheduler, job, room == ROOM_IN_LENT_PLACE ? host_of(scheduler, admission) : NULL);
    return job->id;
}

JobId scheduler_submit_in_place_of_oldest(Scheduler *scheduler, const Admission *admission) {
    Job *oldest = share_least_wanted(admission->lane->share);

    if (!oldest)
        return 0;
    Hold *hold = hold_new(scheduler, NEVER);
    hold->awaits_drop = true;
    queue_remove(oldest);
    hold_add(scheduler, hold, oldest);
    hold_unref(scheduler, &hold);
    add_job(scheduler, admission);
    return oldest->id;
}

void scheduler_settle_drop(Scheduler *scheduler, JobId replaced, bool replacement_is_stored) {
    Job *job = replaced ? scheduler_find_job(scheduler, replaced) : NULL;

    if (!job)
        return; /* it was cancelled meanwhile */
    if (replacement_is_stored)
        scheduler_end_unstarted(scheduler, job, VERDICT_DROPPED, 0);
    else
        hold_release(scheduler, job);
}

char *scheduler_join_line(Scheduler *scheduler, Admission *admission) {
    if (admission->in_line)
        return NULL;
    admission->in_line = true;
    admission->wait = (Wait){.waiter = hold_is_in_force(scheduler, admission->hold) ? 0 : admission->waiter,
                             .room_in = admission->lane,
                             .only_for_room = admission->only_for_room};
    admission->stand_in =
        (Job){.id = scheduler->last_id, .lane = admission->lane, .priority = admission->priority};
    admission->may_start = false;
    list_append(&admission->lane->share->admissions, &admission->in_share);

    char *deadlock = lend_begin(scheduler, &admission->wait);
    if (deadlock)
        scheduler_leave_line(scheduler, admission);
    return deadlock;
}

void scheduler_leave_line(Scheduler *scheduler, Admission *admission) {
    if (!TAKE(admission->in_line))
        return;
    list_remove(&admission->lane->share->admissions, &admission->in_share);
    lend_end(scheduler, &admission->wait);
}

static Admission *next_in_line(const Scheduler *scheduler, const Share *share) {
    LIST_FOR_EACH(Admission, admission, &share->admissions, in_share) {
        if (!pool_takes_jobs(scheduler, share->pool) || find_room(scheduler, admission) != ROOM_NONE)
            return admission;
        if (scheduler->lenders.size == 0)
            break; /* only a lender can pass the first */
    }
    return NULL;
}

Usec admissions_review(Scheduler *scheduler, const Pool *pool) {
    Usec next = NEVER;

    LIST_FOR_EACH(Share, share, &pool->queue.shares, in_queue) {
        Admission *first = LIST_FIRST(&share->admissions, Admission, in_share);
        if (first && first->hold && first->hold->due > scheduler->now)
            next = MIN(next, first->hold->due);
        if (first && first->waiter && !first->wait.waiter && !hold_is_in_force(scheduler, first->hold)) {
            first->wait.waiter = first->waiter;
            free(lend_begin(scheduler, &first->wait));
        }
    }
    return next;
}

/* One at a time: the next tick sees what room is left. */
bool admissions_serve(Scheduler *scheduler) {
    Admission *best = NULL;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(Share, share, &pool->queue.shares, in_queue) {
            Admission *next = next_in_line(scheduler, share);
            if (next && (!best || standing_compare(lane_standing(next->lane), lane_standing(best->lane)) < 0))
                best = next;
        }
    if (best)
        scheduler_emit(scheduler, (Action){ACTION_ADMIT, .admission = best});
    return best;
}

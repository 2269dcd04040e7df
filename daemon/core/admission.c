/* Finds room for a new job, in the queue or straight on a worker, and serves the submitters that wait for
 * it. */
#include "core/admission.h"

#include "core/block.h"
#include "core/dispatch.h"
#include "core/fair_share.h"
#include "core/job.h"
#include "core/nesting.h"
#include "core/reach.h"

typedef enum Room {
    ROOM_NONE,
    ROOM_IN_QUEUE,
    ROOM_ON_WORKER,
    ROOM_IN_PARENTS_PLACE,
} Room;

int64_t user_queue_room(const UserQueue *user_queue) {
    return pool_capacity(user_queue->pool) - user_queue->queued - user_queue->waiting + user_queue->set_aside;
}

void admission_clear(Scheduler *scheduler, Admission *admission) {
    group_unref(&admission->group);
    subqueue_unref(&admission->subqueue);
    live_batch_unref(scheduler, &admission->batch);
    gate_unref(scheduler, &admission->gate);
}

static bool pool_takes_jobs(const Scheduler *scheduler, const Pool *pool) {
    return pool->configured && !scheduler->closed;
}

static Attempt *parent_of(const Scheduler *scheduler, const Admission *admission) {
    Attempt *parent =
        admission->in_line ? admission->wait.parent : nesting_parent(scheduler, admission->waiter, nullptr);

    return parent || !admission->feeds ? parent : parent_awaiting_batch(scheduler, admission->feeds);
}

static bool may_start_at_once(const Scheduler *scheduler, const Admission *admission) {
    if (admission_is_stalled(admission))
        return false;

    const Admission *first = user_queue_first_ready(admission->subqueue->user_queue);
    return first ? first == admission && first->may_start
                 : !subqueue_block(scheduler, admission->subqueue, nullptr).reason;
}

/* Unless the queue has room, dispatch() must have run first, so that queued jobs have had their turns. */
static Room find_room(const Scheduler *scheduler, const Admission *admission) {
    const UserQueue *user_queue = admission->subqueue->user_queue;
    const Admission *first = LIST_FIRST(&user_queue->admissions, Admission, in_user_queue);
    const Attempt *parent = parent_of(scheduler, admission);
    bool its_turn = !first || first == admission;

    if (its_turn && user_queue_room(user_queue) > 0)
        return ROOM_IN_QUEUE;
    if (gate_is_in_force(scheduler, admission->gate) ||
        !map_limit_allows(scheduler, admission_map_limit(admission), parent))
        return ROOM_NONE;
    /* A parent can lend its place to the jobs that are ahead in the group only once its own job is queued. */
    if (!group_has_room(admission->group))
        return parent && pool_has_place_for_child(scheduler, user_queue->pool, parent) ? ROOM_IN_QUEUE
                                                                                       : ROOM_NONE;
    if (may_start_at_once(scheduler, admission))
        return ROOM_ON_WORKER;
    return parent && !subqueue_block(scheduler, admission->subqueue, parent).reason ? ROOM_IN_PARENTS_PLACE
                                                                                    : ROOM_NONE;
}

Job *scheduler_restore_job(Scheduler *scheduler, const Admission *admission, JobId id, Usec age) {
    Job *job =
        group_new_job(admission->group, (Job){.id = id,
                                              .subqueue = admission->subqueue,
                                              .queued_at = scheduler->now - age,
                                              .priority = admission->priority,
                                              .no_prefetch = admission->no_prefetch || admission->batch,
                                              .was_in_crash = admission->crashes > 0,
                                              .lost_deliveries = (uint8_t)admission->crashes});

    if (admission->batch)
        live_batch_add(scheduler, admission->batch, job);
    scheduler->has_moved_jobs |= admission->is_moved;
    job->subqueue->references++;
    tree_insert(&scheduler->jobs, &job->by_id);
    if (gate_is_in_force(scheduler, admission->gate))
        gate_add(scheduler, admission->gate, job);
    else
        queue_add(job);
    waits_note_unstarted(scheduler, job);
    return job;
}

static Job *add_job(Scheduler *scheduler, const Admission *admission) {
    admission_pool(admission)->counters.submitted++;
    return scheduler_restore_job(scheduler, admission, ++scheduler->last_id, 0);
}

void scheduler_retry_job(Scheduler *scheduler, const Admission *admission, JobId id) {
    admission_pool(admission)->counters.retried++;
    scheduler_restore_job(scheduler, admission, id, 0);
}

JobId scheduler_submit(Scheduler *scheduler, const Admission *admission) {
    const UserQueue *user_queue = admission->subqueue->user_queue;

    /* A second dispatch may order the turns otherwise, and must not withdraw what the first has granted. */
    if (TAKE(scheduler->admitted) != admission && user_queue_room(user_queue) <= 0)
        dispatch(scheduler);
    Room room = find_room(scheduler, admission);
    if (room == ROOM_NONE)
        return 0;
    Job *job = add_job(scheduler, admission);
    if (room != ROOM_IN_QUEUE && !job_is_halted(job))
        attempt_create(scheduler, job,
                       room == ROOM_IN_PARENTS_PLACE ? parent_of(scheduler, admission) : nullptr);
    return job->id;
}

JobId scheduler_submit_past_limit(Scheduler *scheduler, const Admission *admission) {
    return add_job(scheduler, admission)->id;
}

JobId scheduler_submit_in_place_of_oldest(Scheduler *scheduler, const Admission *admission) {
    Job *oldest = user_queue_least_wanted(admission->subqueue->user_queue);

    if (!oldest || gate_depends_on(scheduler, admission->gate, oldest->id))
        return 0;
    Gate *gate = gate_new(scheduler, (GateTerms){NEVER});
    gate->awaits_drop = true;
    queue_remove(oldest);
    gate_add(scheduler, gate, oldest);
    gate_unref(scheduler, &gate);
    add_job(scheduler, admission);
    return oldest->id;
}

void scheduler_settle_drop(Scheduler *scheduler, JobId replaced, bool replacement_is_stored) {
    Job *job = replaced ? scheduler_find_job(scheduler, replaced) : nullptr;

    if (!job)
        return; /* it was cancelled meanwhile */
    if (replacement_is_stored)
        job_end_unstarted(scheduler, job, STOP_DROPPED, 0);
    else
        job_enqueue(scheduler, job);
}

char *scheduler_join_line(Scheduler *scheduler, Admission *admission) {
    if (admission->in_line)
        return nullptr;
    admission->in_line = true;
    admission->wait = (Wait){.waiter = gate_is_in_force(scheduler, admission->gate) ? 0 : admission->waiter,
                             .room_in = admission->subqueue,
                             .only_for_room = admission->only_for_room};
    admission->stand_in =
        (Job){.id = scheduler->last_id, .subqueue = admission->subqueue, .priority = admission->priority};
    admission->may_start = false;
    list_append(&admission->subqueue->user_queue->admissions, &admission->in_user_queue);

    char *deadlock = nesting_begin(scheduler, &admission->wait);
    if (deadlock)
        scheduler_leave_line(scheduler, admission);
    return deadlock;
}

void scheduler_leave_line(Scheduler *scheduler, Admission *admission) {
    if (!TAKE(admission->in_line))
        return;
    list_remove(&admission->subqueue->user_queue->admissions, &admission->in_user_queue);
    nesting_end(scheduler, &admission->wait);
}

static Admission *next_in_line(const Scheduler *scheduler, const UserQueue *user_queue) {
    LIST_FOR_EACH(Admission, admission, &user_queue->admissions, in_user_queue) {
        if (!pool_takes_jobs(scheduler, user_queue->pool) || find_room(scheduler, admission) != ROOM_NONE)
            return admission;
        if (scheduler->blocked_parents.size == 0 && !admission_is_stalled(admission))
            break; /* only a blocked parent can pass it */
    }
    return nullptr;
}

Usec admissions_review(Scheduler *scheduler, const Pool *pool) {
    Usec next = NEVER;

    LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue) {
        Admission *first = user_queue_first_ready(user_queue);
        if (first && first->gate && first->gate->terms.due > scheduler->now)
            next = MIN(next, first->gate->terms.due);
        if (first && first->waiter && !first->wait.waiter && !gate_is_in_force(scheduler, first->gate)) {
            first->wait.waiter = first->waiter;
            free(nesting_begin(scheduler, &first->wait));
        }
    }
    return next;
}

/* Admits only one submitter, because the next tick has to see how much room that one has left. */
bool admissions_serve(Scheduler *scheduler) {
    Admission *best = nullptr;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue) {
            Admission *next = next_in_line(scheduler, user_queue);
            if (next && (!best || fair_share_compare(subqueue_fair_share(next->subqueue),
                                                     subqueue_fair_share(best->subqueue)) < 0))
                best = next;
        }
    scheduler->admitted = best;
    if (best)
        scheduler_emit(scheduler, (Action){ACTION_ADMIT, .admission = best});
    return best;
}

/* Admission decides whether a pool has room for a new job.
 *
 * The queue's capacity applies to each user separately, so one user cannot fill it for the others. A job
 * is also admitted to a full queue if it can start at once. A submitter that finds no room may wait in its
 * user queue's line, which is served in order of arrival. */
#pragma once

#include "core/record.h"
#include "core/wait.h"

/* One submitter's request to add jobs to a subqueue. */
typedef struct Admission {
    Subqueue *subqueue; /* the caller's reference */
    int32_t priority;
    JobId waiter;                               /* the running job that submits and will wait, or 0 */
    bool only_for_room;                         /* it will not wait for the job itself */
    void (*admit)(struct Admission *admission); /* for the caller, at ACTION_ADMIT */

    bool no_prefetch; /* as in Job */
    bool is_moved;    /* an edit may have put the jobs in another subqueue than the rest of their batch */
    int crashes;
    BatchId feeds;    /* the map that gets the jobs, or 0 */
    Group *group;     /* the caller's reference, or NULL */
    LiveBatch *batch; /* the caller's reference, or NULL */
    Gate *gate;       /* the caller's reference, or NULL */

    ListNode in_user_queue;
    bool in_line;
    Wait wait;
    Job stand_in;   /* takes turns in dispatch for the future job, to claim resources */
    bool may_start; /* whether the stand-in could have started at its last turn */
} Admission;

static inline Pool *admission_pool(const Admission *admission) {
    return admission->subqueue->user_queue->pool;
}

/* Drops its references. */
void admission_clear(Scheduler *scheduler, Admission *admission);

/* Returns the new job's id, or 0 if there is no room. */
JobId scheduler_submit(Scheduler *scheduler, const Admission *admission);

/* The same for a job that cannot be refused. */
JobId scheduler_submit_past_limit(Scheduler *scheduler, const Admission *admission);

/* Adds the job in place of the submitter's oldest job of the lowest priority. Returns the replaced job's
 * id, or 0 if there is none or the new job depends on it. The replaced job is only set aside, until
 * scheduler_settle_drop() says whether the new one was stored. */
JobId scheduler_submit_in_place_of_oldest(Scheduler *scheduler, const Admission *admission);
void scheduler_settle_drop(Scheduler *scheduler, JobId replaced, bool replacement_is_stored);

/* Both add a job that is in the store, whether or not there is room. `age` is how long it has been queued. */
Job *scheduler_restore_job(Scheduler *scheduler, const Admission *admission, JobId id, Usec age);
void scheduler_retry_job(Scheduler *scheduler, const Admission *admission, JobId id);

/* ACTION_ADMIT follows when there is room, or when the pool takes no more jobs. Returns as
 * scheduler_begin_wait() does. */
char *scheduler_join_line(Scheduler *scheduler, Admission *admission);
void scheduler_leave_line(Scheduler *scheduler, Admission *admission);

/* How many more jobs the user may queue in this pool. */
int64_t user_queue_room(const UserQueue *user_queue);

/* For the rest of the core. Returns whether it asked for an admission. */
bool admissions_serve(Scheduler *scheduler);

/* A submitting job cannot lend its place (see core/nesting.h) while the new job's gate is closed. This makes
 * it a blocked parent once the gate has opened. Returns when the next such gate is due. */
Usec admissions_review(Scheduler *scheduler, const Pool *pool);

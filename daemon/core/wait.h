/* A Wait stands for a caller that waits for a set of jobs to end. It is attached to one unfinished job at
 * a time (`hangs_on`) and moves to the next when that ends, so its cost does not depend on how many jobs
 * it covers. */
#pragma once

#include "base/idset.h"
#include "core/pool.h"

typedef ARRAY_OF(Subqueue *) SubqueueArray;

typedef struct Wait {
    const IdSet *jobs;
    bool one_subqueue; /* all of `jobs` were submitted to one subqueue; see wait_is_for_one_subqueue() */
    JobId waiter;      /* the running job on whose behalf it waits, or 0; see worker_as_waiter() */
    void (*over)(struct Wait *wait); /* for the caller, at ACTION_END_WAIT; may be NULL */

    /* For the caller, at ACTION_RENEW_WAIT. It begins the wait again, and so learns why that is refused. If
     * this is NULL, the wait is checked only when it begins. */
    void (*renew)(struct Wait *wait);

    TreeNode by_job;
    JobId hangs_on; /* 0 unless it is waiting */

    /* See core/nesting.h. */
    ListNode in_parent;
    Attempt *parent;
    IdSet reach;        /* see gates_reach() */
    IdSet open_batches; /* whose further jobs will be in its reach */
    IdSet queued;       /* jobs in its reach that have been seen in a queue, and may still be there */
    JobId unseen_from;  /* those from here on have not been looked at */
    Subqueue
        *next_child; /* a reference to the subqueue of the job that was last offered the place, or NULL */
    SubqueueArray
        subqueues; /* references to those of the jobs in its reach, once core/deadlock.c has asked */
    const Subqueue *room_in; /* in place of `jobs`: it waits for room for a job in this subqueue */
    bool only_for_room;      /* with `room_in`: it will not go on to wait for that job */
} Wait;

/* All that has to end before it is over. */
static inline const IdSet *wait_reach(const Wait *wait) {
    return wait->reach.size > 0 ? &wait->reach : wait->jobs;
}

/* Events. ACTION_END_WAIT follows when none of the jobs is unfinished, which may be at once. A wait that
 * could never end does not begin, and the reason is returned for the caller to free. To take in jobs that
 * were added to its set, begin it again. */
char *scheduler_begin_wait(Scheduler *scheduler, Wait *wait);
void scheduler_withdraw_wait(Scheduler *scheduler, Wait *wait);

/* For the rest of the core. */
int wait_compare(const TreeNode *a, const TreeNode *b);
void waits_withdraw_stuck(Scheduler *scheduler); /* after the reach of some has grown */
void waits_pass(Scheduler *scheduler, JobId ended);

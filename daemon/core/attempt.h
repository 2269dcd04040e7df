/* A job on a worker, and its time limits. */
#pragma once

#include "core/gate.h"
#include "core/pool.h"

typedef struct Execution Execution;

typedef enum AttemptStage {
    ATTEMPT_RESERVED,   /* its worker is still starting, so the job can go back to the queue */
    ATTEMPT_PREFETCHED, /* behind another job of the same handler */
    ATTEMPT_RUNNING,
    ATTEMPT_ENDING, /* it is being stopped, or its command has ended but not all that it started */
    ATTEMPT_ABANDONED,
} AttemptStage;

struct Attempt {
    ListNode in_worker;
    Job *job;
    Worker *worker;
    AttemptStage stage;
    StopReason stop_reason;
    bool cancel_requested; /* it has been cancelled, so it is not tried again even if it ends by itself */

    bool stores_start; /* though it is a payload; see core/suspect.h */

    Execution *execution; /* the caller's */

    Usec own_timeout; /* 0 until it is launched */

    /* As they were at its start, so that a reload does not disturb it. */
    Usec timeout, timeout_at, stall_timeout;
    Usec waited_at; /* when it last waited for other jobs, which is no stall */

    /* See core/nesting.h. */
    ListNode in_blocked_parents;
    List waits;
    Attempt *parent, *child;
};

/* The one that it is at work on, or NULL. */
static inline Attempt *worker_first_attempt(const Worker *worker) {
    return LIST_FIRST(&worker->attempts, Attempt, in_worker);
}

/* As users see it: a job does not run while its worker is starting. */
static inline JobState job_visible_state(const Job *job) {
    if (job->location == IN_GATE)
        return job->gate->awaits_drop ? JOB_QUEUED : JOB_WAITING;
    return job->location == ON_WORKER && job->attempt->stage != ATTEMPT_RESERVED ? JOB_RUNNING : JOB_QUEUED;
}

/* Every attempt in the pool, of which the body may end none. */
#define FOR_EACH_ATTEMPT(attempt, pool)                                                                      \
    LIST_FOR_EACH(Worker, attempt##_worker, &(pool)->workers, in_pool)                                       \
        LIST_FOR_EACH(Attempt, attempt, &attempt##_worker->attempts, in_worker)

/* How often someone has to look whether a job is still active, for this stall_timeout. */
Usec activity_interval(Usec stall_timeout);

/* Events. After scheduler_attempt_ended() the attempt and its job are freed, and after
 * scheduler_attempt_returned() the job is queued again. */
void scheduler_attempt_launched(Scheduler *scheduler, Attempt *attempt, Usec own_timeout);
void scheduler_attempt_was_active(Scheduler *scheduler, Attempt *attempt, Usec time);
void scheduler_attempt_lingers(Scheduler *scheduler, Attempt *attempt);
void scheduler_attempt_returned(Scheduler *scheduler, Attempt *attempt);
void scheduler_attempt_deferred(Scheduler *scheduler, Attempt *attempt, Usec delay); /* until its next try */
void scheduler_attempt_ended(Scheduler *scheduler, Attempt *attempt, JobState state);

bool attempt_may_be_retried(const Attempt *attempt);

/* For the rest of the core. */
void attempt_create(Scheduler *scheduler, Job *job, Attempt *parent);
Attempt *attempt_create_on(Scheduler *scheduler, Job *job, Worker *worker);
void attempt_begin(Scheduler *scheduler, Attempt *attempt);
void attempt_stop(Scheduler *scheduler, Attempt *attempt, StopReason stop_reason);
void attempt_abandon(Scheduler *scheduler, Attempt *attempt, StopReason stop_reason);
void attempt_expire(Scheduler *scheduler, Attempt *attempt);

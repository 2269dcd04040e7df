/* A job on a worker, its time limits, and the steps by which it is stopped. */
#pragma once

#include "core/pool.h"

typedef struct Execution Execution;

typedef enum AttemptStage {
    ATTEMPT_RESERVED, /* its worker is still starting, so the job can go back to the queue */
    ATTEMPT_RUNNING,
    ATTEMPT_LINGERING, /* the command has ended, but not all that it started */
    ATTEMPT_TERMINATED,
    ATTEMPT_KILLED,
    ATTEMPT_ABANDONED,
} AttemptStage;

struct Attempt {
    ListNode in_worker;
    TreeNode by_deadline; /* unless `deadline` is NEVER */
    Job *job;
    Worker *worker;
    AttemptStage stage;
    Usec deadline; /* of the stage */
    Verdict verdict;
    Execution *execution; /* the caller's */

    /* As they were at its start, so that a reload does not disturb it. */
    Usec timeout_at, stall_timeout;
    Usec waited_at; /* when it last waited for other jobs, which is no stall */

    /* See core/lend.h. */
    ListNode in_lenders;
    List waits;
    Attempt *host, *guest;
};

/* How often someone has to look whether a job is still active, for this stall_timeout. */
Usec activity_interval(Usec stall_timeout);

/* Events. After scheduler_attempt_ended() the attempt and its job are freed. */
void scheduler_attempt_launched(Scheduler *scheduler, Attempt *attempt, Usec own_timeout);
void scheduler_attempt_was_active(Scheduler *scheduler, Attempt *attempt, Usec time);
void scheduler_attempt_lingers(Scheduler *scheduler, Attempt *attempt);
void scheduler_attempt_ended(Scheduler *scheduler, Attempt *attempt, JobState state);

/* For the rest of the core. */
int attempt_compare_deadlines(const TreeNode *a, const TreeNode *b);
void attempt_create(Scheduler *scheduler, Job *job, Attempt *host);
void attempt_begin(Scheduler *scheduler, Attempt *attempt);
void attempt_take_back(Scheduler *scheduler, Attempt *attempt);
void attempt_stop(Scheduler *scheduler, Attempt *attempt, Verdict verdict);
void attempt_abandon(Scheduler *scheduler, Attempt *attempt, Verdict verdict);
Usec attempts_expire(Scheduler *scheduler);

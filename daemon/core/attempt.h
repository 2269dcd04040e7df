/* A job on a worker, and the steps by which it is stopped. */
#pragma once

#include "core/pool.h"

typedef struct Execution Execution;

typedef enum AttemptStage {
    ATTEMPT_RESERVED, /* its worker is still starting, so the job can go back to the queue */
    ATTEMPT_RUNNING,
    ATTEMPT_LINGERING, /* the command has ended, but not all that it started */
    ATTEMPT_TERMINATED,
    ATTEMPT_KILLED,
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
};

/* Events. After scheduler_attempt_ended() the attempt and its job are freed. */
void scheduler_attempt_lingers(Scheduler *scheduler, Attempt *attempt);
void scheduler_attempt_ended(Scheduler *scheduler, Attempt *attempt, JobState state);

/* For the rest of the core. */
int attempt_compare_deadlines(const TreeNode *a, const TreeNode *b);
void attempt_create(Scheduler *scheduler, Job *job, Worker *worker);
void attempt_begin(Scheduler *scheduler, Attempt *attempt);
void attempt_take_back(Scheduler *scheduler, Attempt *attempt);
void attempt_stop(Scheduler *scheduler, Attempt *attempt, Verdict verdict);
Usec attempts_expire(Scheduler *scheduler);

/* The policy: which job runs where, and when workers and jobs end.
 *
 * It does no I/O and reads no clock. Its caller sets `now`, reports an event, and carries out the actions
 * that follow before reporting another. Before it sleeps it calls scheduler_tick(), which does what is
 * due and says when to call again. */
#pragma once

#include "base/buffer.h"
#include "core/attempt.h"
#include "core/wait.h"

/* What a submitter asks for. */
typedef struct Ticket {
    Pool *pool;
    uid_t user;
    int32_t priority;
} Ticket;

/* A submitter's place in the line for room in a full queue. */
typedef struct Admission {
    Ticket ticket;
    void (*admit)(struct Admission *admission); /* for the caller, at ACTION_ADMIT */

    ListNode in_share;
    Share *share; /* NULL unless it is in line */
} Admission;

typedef enum ActionKind {
    ACTION_START_WORKER, /* answered by scheduler_worker_ready() or scheduler_worker_gone() */
    ACTION_STOP_WORKER,  /* answered by scheduler_worker_gone() */
    ACTION_START_JOB,    /* answered by scheduler_attempt_ended() */
    ACTION_SIGNAL_JOB,
    ACTION_END_JOB, /* it never started */
    ACTION_END_WAIT,
    ACTION_ADMIT, /* there is room: submit, and leave the line */
} ActionKind;

typedef struct Action {
    ActionKind kind;
    union {
        Worker *worker;
        Attempt *attempt;
        JobId job;
        Wait *wait;
        Admission *admission;
    };
    int signal;
    Verdict verdict;
} Action;

struct Scheduler {
    Usec now;
    List pools;
    Tree jobs, deadlines, waits;
    JobId last_id;
    int64_t max_total_workers;
    int64_t worker_count, workers_leaving, workers_started;
    Usec stop_timeout, stop_deadline;
    bool stopping;
    Buffer actions;
    size_t actions_taken;
};

void scheduler_init(Scheduler *scheduler);
void scheduler_free(Scheduler *scheduler);
void scheduler_configure(Scheduler *scheduler, const Settings *settings);

Pool *scheduler_find_pool(const Scheduler *scheduler, const char *name);
Job *scheduler_find_job(const Scheduler *scheduler, JobId id);
Job *scheduler_job_from(const Scheduler *scheduler, JobId id);

/* At start-up: a pool that holds stored jobs, whether or not the file still has it, and such a job. */
Pool *scheduler_restore_pool(Scheduler *scheduler, const char *name);
void scheduler_restore_job(Scheduler *scheduler, const Ticket *ticket, JobId id);

/* Returns the new job's id, or 0 if there is no room. `admission` is the submitter's, if it has one. */
JobId scheduler_submit(Scheduler *scheduler, const Ticket *ticket, const Admission *admission);
void scheduler_join_line(Admission *admission);
void scheduler_leave_line(Admission *admission);

/* Returns whether the job has ended by this, and is freed. If not, it is being stopped. */
bool scheduler_cancel(Scheduler *scheduler, Job *job, Verdict verdict);

/* Starts no more jobs, and gives those that run stop_timeout. A second call ends that time. */
void scheduler_stop(Scheduler *scheduler);

Usec scheduler_tick(Scheduler *scheduler);
bool scheduler_next_action(Scheduler *scheduler, Action *action);

/* For the rest of the core. */
void scheduler_emit(Scheduler *scheduler, Action action);
void scheduler_forget_job(Scheduler *scheduler, Job *job, JobState state, bool stored);

/* Takes an attempt from the scheduler to its worker, and its outcome from the worker to the store.
 *
 * The steps that differ between the kinds of job are an ExecutionKind: manager/commands.c has one, and
 * manager/payloads.c the other. */
#pragma once

#include "exec/worker.h"
#include "manager/attachments.h"
#include "manager/group_commit.h"
#include "manager/notes.h"
#include "manager/outcomes.h"
#include "manager/users.h"

typedef struct Executor {
    Scheduler *scheduler;
    Store *store;
    Outcomes *outcomes;
    const Events *events;
    Users *users;
    Attachments *attachments;

    GroupCommit group_commit;
    Notes notes;
    int64_t jobs_assigned; /* that are with their workers */
    List abandoned;        /* executions whose assignments a leaked worker may still touch */
    LogLimit failure_log;
} Executor;

typedef struct ExecutionKind {
    /* Begins what leads to execution_assign(), or else to execution_finish(). */
    void (*start)(Execution *execution);

    /* The assignment is about to go to the worker, and has come back from it. */
    void (*assign)(Execution *execution);
    void (*release)(Execution *execution);

    /* Takes the outcome in `end`. */
    void (*store_outcome)(Executor *executor, EndJobs end, EndedJob job, Usec ran);

    bool takes_signals; /* from the caller of `run` */
} ExecutionKind;

struct Execution {
    Executor *executor;
    const ExecutionKind *kind;
    Attempt *attempt; /* NULL once that has ended, which for an abandoned one is before this is freed */
    WorkerThread *thread;
    Assignment assignment;

    int awaited_writes;    /* about its start, which refer to this */
    bool was_never_stored; /* its submission failed */
    bool assigned;         /* `assignment` is filled in, and with the worker */
    bool lingers;          /* its command has ended, and has left processes behind */
    bool crash_is_counted; /* see store/crashes.h */
    bool has_old_runner;   /* which cannot freeze it or change its timeout */
    Usec took;             /* by its worker's clock, or 0 */
    size_t payload_size;
    JobNotes notes;
    CommandRun run;
    ListNode in_abandoned;
};

static inline Execution *execution_of(Assignment *assignment) {
    return container_of(assignment, Execution, assignment);
}

/* NULL unless the job, which may be NULL, is with its worker. */
Assignment *job_assignment(const Job *job);

/* The caller goes on with execution_start(), unless the attempt is adopted. */
Execution *execution_new(Executor *executor, Attempt *attempt, const ExecutionKind *kind);
void execution_start(Execution *execution);

/* Called when a write about the start is done. If the attempt has ended meanwhile, it returns false, and
 * frees the execution after the last such write. */
bool execution_resume(Execution *execution);

/* Completes an assignment that has its batch and its item, and appends it for the caller to send. */
void execution_assign(Execution *execution, List *assignments);

void execution_lingers(Execution *execution);

/* Passes a signal from the caller of `run` to the job's process group. Returns whether there is one. */
bool job_forward_signal(const Job *job, int signal);

/* `delay` is the time until the next attempt, or NEVER. */
void log_outcome(Executor *executor, LogSubject subject, const Outcome *outcome, Usec delay);

/* Puts the reason for a stop in place of what the worker saw. */
void explain_stop(Outcome *outcome, const AttemptEnd *end);

/* Ends the attempt with the outcome in its assignment, if there is one there. */
void execution_finish(Execution *execution);

/* Ends the attempt of a leaked worker. Its memory is freed only once that worker's thread has exited. */
void execution_abandon(Execution *execution);
void executions_release(Executor *executor, const WorkerThread *exited);

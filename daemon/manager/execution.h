/* The course of a running job: its start is stored if it is a command, its worker gets it, and its outcome is
 * stored. */
#pragma once

#include "exec/worker.h"
#include "manager/manager.h"
#include "store/writes.h"

struct Execution {
    Manager *manager;
    Attempt *attempt;  /* NULL once it has been abandoned */
    bool awaits_store; /* for its start */
    bool assigned;     /* `assignment` is filled in, and with the worker */
    bool lingers, was_never_stored;
    bool crash_is_counted; /* see store/crashes.h */
    size_t payload_size;
    Usec took; /* by its worker's clock, or 0 */
    Assignment assignment;
    CommandRun run;

    /* In the manager's `abandoned`, for as long as a leaked worker may still touch the assignment. */
    ListNode in_abandoned;
    WorkerThread *thread;
};

static inline Execution *execution_of(Assignment *assignment) {
    return container_of(assignment, Execution, assignment);
}

static inline LogSubject subject_of_attempt(const Attempt *attempt) {
    return (LogSubject){attempt->worker->pool->name, attempt->worker->name, attempt->job->id};
}

/* NULL unless the job is with its worker. */
Assignment *job_assignment(const Job *job);

void execution_start(Manager *manager, Attempt *attempt);

/* Completes an assignment that has its batch and its item, and appends it for the caller to send. */
void execution_assign(Execution *execution, List *assignments);

void execution_lingers(Execution *execution);

/* The job gets its outcome, or goes back to the queue if it is a payload that has none. */
void execution_finish(Execution *execution);

/* Gives the job its outcome without its worker's help. */
void execution_abandon(Execution *execution);
void executions_release(Manager *manager, const WorkerThread *exited);

/* A caller's standard streams, kept for a job until it starts. In the manager's `attachments`. */
typedef struct Attachment {
    ListNode node;
    JobId job;
    FdList streams;
} Attachment;

void attachments_cancel_all(Manager *manager, StopReason stop_reason);

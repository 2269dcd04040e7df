/* The course of a running job: its start is stored, its worker gets it, and its outcome is stored. */
#pragma once

#include "exec/worker.h"
#include "manager/manager.h"
#include "store/writes.h"

struct Execution {
    Manager *manager;
    Attempt *attempt;
    StartJob start;
    bool assigned; /* `assignment` is filled in, and with the worker */
    Assignment assignment;
    Lap lap;
};

static inline Execution *execution_of(Assignment *assignment) {
    return OWNER(assignment, Execution, assignment);
}

/* NULL unless the job is with its worker. */
Assignment *job_assignment(const Job *job);

void execution_start(Manager *manager, Attempt *attempt);
void execution_signal(const Attempt *attempt, int signal, SignalReach reach);
void execution_finish(Execution *execution);

/* A caller's standard streams, kept for a job until it starts. In the manager's `attachments`. */
typedef struct Attachment {
    ListNode node;
    JobId job;
    FdList streams;
} Attachment;

void attachments_cancel_all(Manager *manager, Verdict verdict);

/* What Submit, Run and OpenBatch share: a batch on its way into the queue and the store.
 *
 * Jobs enter the scheduler before they are stored, so that a job and its start can share a flush. None
 * reaches a worker before that flush, and if it fails they are taken out again. */
#pragma once

#include "methods/methods.h"
#include "store/writes.h"

typedef struct Submission {
    Manager *manager;
    Batch *batch;
    Admission admission;
    AddJobs add;
} Submission;

/* Reads the call's parameters, or fails it and returns false. submission_free() follows either way. */
bool submission_read(Submission *submission, Call *call, BatchKind kind);
void submission_free(Submission *submission);

/* Queues as many of `count` jobs as there is room for, fills in `add` for them and returns their number. */
int64_t submission_queue(Submission *submission, int64_t count);

/* For a single job. Fails the call and returns false if the queue is full. */
bool submission_queue_one(Submission *submission, Call *call, StoreDone stored);

/* Follows store_add_jobs(). Fails the call and returns false if the jobs were not stored. */
bool submission_confirm(Submission *submission, Call *call);

/* Gives `key` the value `id`, and adds a warning if the jobs will not start as things stand. */
json_t *submission_receipt(const Submission *submission, const char *key, int64_t id);

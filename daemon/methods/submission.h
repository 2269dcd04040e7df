/* What Submit, Run and OpenBatch share: a batch on its way into the queue and the store.
 *
 * Jobs enter the scheduler before they are stored, so that a job and its start can share a flush. None
 * reaches a worker before that flush, and if it fails they are taken out again.
 *
 * Submissions with the same key or unique name take turns, from looking the name up until they are stored. So
 * a duplicate is known to be one before it takes room in the queue, or costs another job its place. */
#pragma once

#include "methods/methods.h"
#include "store/writes.h"

typedef struct Submission {
    Manager *manager;
    Batch *batch;
    Admission admission;
    AddJobs add;

    Call *call; /* in progress */
    Hook hangup;

    /* The jobs in `add` have been queued; or, if not `ok`, the call has been failed. */
    void (*queued)(struct Submission *submission, bool ok);
    int64_t wanted;

    /* Unless `ok`, the call has been answered. `find` has the earlier submission that it means, if any. */
    void (*prepared)(struct Submission *submission, bool ok);
    bool waits;  /* the caller of a map will follow its jobs */
    bool adopts; /* the batch that has its key, whatever the work */
    FindDuplicate find;

    bool holds_name;   /* it is among the manager's `named_submissions` */
    List namesakes;    /* that wait for its turn to end */
    ListNode in_turns; /* in one of those two lists */
    struct Submission *awaited;
    Hook gone_while_waiting;
} Submission;

/* Reads the call's parameters, or fails it and returns false. submission_free() follows either way. */
bool submission_read(Submission *submission, Call *call, BatchMode mode);
void submission_free(Submission *submission);

/* Looks up the batch's dependencies and its duplicate, and then calls `prepared`. */
void submission_prepare(Submission *submission, BatchId resumed);

/* Lets the next submission with its name go on. */
void submission_release_name(Submission *submission);

/* For when it has begun to wait for room. */
void submission_review_namesakes(Submission *submission);

/* Prepares and queues one job. */
void submission_begin_single(Submission *submission);

/* Answers the call with the earlier submission, which it leaves as it is. */
void submission_answer_with(Submission *submission, const Duplicate *duplicate);

/* Queues from one to `count` jobs, and then calls `queued`. If the queue is full, a mapped batch waits for
 * room and any other does as on_full says. */
void submission_queue(Submission *submission, int64_t count);

/* Takes the jobs in `add` out again, before they are stored. */
void submission_withdraw(Submission *submission);

/* Follows store_add_jobs(). Answers the call and returns false if the jobs were not stored. */
bool submission_confirm(Submission *submission);

/* Gives `key` the value `id`, and adds a warning if the jobs will not run as their submitter may expect. */
json_t *submission_receipt(const Submission *submission, const char *key, int64_t id);

/* A batch on its way into the queue and the store. Submit, Run and OpenBatch all go through these states, and
 * nothing here knows about the socket.
 *
 * Jobs enter the scheduler before they are stored, so that a job and its start can share a flush. None
 * reaches a worker before that flush, and if the flush fails they are taken out again. The exception is in
 * manager/early_start.h.
 *
 * Submissions with the same key or name take turns, from looking the name up until they are stored. So
 * a duplicate is known to be one before it takes room in the queue, or costs another job its place. */
#pragma once

#include "core/scheduler.h"
#include "manager/events.h"
#include "manager/users.h"
#include "proto/errors.h"
#include "store/writes.h"

typedef enum SubmissionState {
    SUBMISSION_NEW,         /* the owner fills it in, and calls submission_begin() */
    SUBMISSION_AWAITS_NAME, /* another with its key or name is ahead of it */
    SUBMISSION_LOOKING_UP,  /* its name and its dependencies */
    SUBMISSION_PREPARED,    /* the owner calls submission_queue(), or for a map first submission_store() */
    SUBMISSION_AWAITS_ROOM,
    SUBMISSION_QUEUED, /* the jobs in `add` are in the scheduler; the owner calls submission_store() */
    SUBMISSION_STORING,
    SUBMISSION_STORED, /* the owner of a map may call submission_queue() again */

    /* In these it has ended, and none of the jobs in `add` will run. */
    SUBMISSION_DUPLICATE,   /* `duplicate` is the earlier submission that it means */
    SUBMISSION_CALLER_RUNS, /* the queue is full, and on_full says so */
    SUBMISSION_REFUSED,     /* `error` and `reason` say why */
    SUBMISSION_ABANDONED,
} SubmissionState;

/* What all submissions share. */
typedef struct Submissions {
    const Instance *instance;
    const Config *config;
    Scheduler *scheduler;
    Store *store;
    Users *users;
    const Events *events;

    BatchId last_batch;
    List name_holders; /* the submissions whose turn it is with their names */
} Submissions;

typedef struct Submission Submission;

typedef struct SubmissionOwner {
    /* It is called last in every change of state, so it may free the submission or move it on. */
    void (*changed)(Submission *submission);

    /* The running job that is submitting, or 0. Finding that out is slow, so it is asked only when it
     * matters. */
    JobId (*submitting_job)(const Submission *submission);
} SubmissionOwner;

struct Submission {
    Submissions *submissions;
    const SubmissionOwner *owner;
    const Identity *submitter;
    SubmissionState state;

    Batch *batch;
    Admission admission;
    AddJobs add;
    int64_t wanted; /* how many jobs it is trying to queue */

    /* If the owner sets `wait.waiter` or `wait.over`, the wait takes in each job as it is queued. A job that
     * could never start for that reason is refused before it is stored. */
    Wait wait;
    IdSet jobs;

    FindDuplicate find;
    bool adopts; /* a map takes the batch that has its key, whatever that batch's work is */
    const Duplicate *duplicate;
    Error error;
    char *reason;

    bool holds_name;
    List namesakes;      /* that wait for its turn to end */
    Submission *awaited; /* in SUBMISSION_AWAITS_NAME */
    ListNode in_turns;   /* in `name_holders`, or in the `namesakes` of `awaited` */
};

/* The pool whose limits and `allow` list apply to the batch's --on-end. A handler's pool lets nobody run
 * commands. */
static inline const char *hook_limits_pool(const Batch *batch) {
    return batch->kind == KIND_COMMAND ? batch->pool : DEFAULT_POOL;
}

/* Gives it an empty batch. `submitter` has to last for as long as it queues jobs. */
void submission_init(Submission *submission, Submissions *submissions, const SubmissionOwner *owner,
                     const Identity *submitter);
void submission_clear(Submission *submission);

/* Checks that the pool can run the batch, and prepares it. `resumed` is a map's batch to go on with, or 0. */
void submission_begin(Submission *submission, Pool *pool, BatchId resumed);

/* A prepared map may have an earlier batch, in `find`. The first ends it as a duplicate of that. The second
 * makes it add to that batch, and returns false if it has been refused instead. */
void submission_yield_to_earlier(Submission *submission);
bool submission_continue_earlier(Submission *submission);

/* Queues up to `count` jobs, and at least one unless that is 0. If the queue is full, a map waits for room,
 * and any other submission does as on_full says. */
void submission_queue(Submission *submission, int64_t count);

/* Waits as if for room, but outside the line, until its owner calls submission_queue(). */
void submission_hold(Submission *submission);

void submission_store(Submission *submission);

/* Both end it, from any state in which the store is not working on it. */
void submission_refuse(Submission *submission, Error error, const char *format, ...) PRINTF_LIKE(3);
void submission_abandon(Submission *submission);

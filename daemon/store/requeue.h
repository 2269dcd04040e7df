/* Queueing ended jobs again, a few spans at a time. Each step has two requests: store_find_ended() lists
 * the spans, the caller removes those that may not be retried, and store_requeue() queues the rest. */
#pragma once

#include "store/edits.h"

typedef struct EndedSpan {
    ListNode node;
    IdRange ids;
    Batch *batch;
    int32_t priority;
    Due due;          /* only of a job that never started, unless it is edited */
    bool is_edited;   /* `batch` and `due` are as the changes will leave them */
    int64_t sequence; /* of its outcome */
    bool requeued;

    /* Why the span was not requeued. If neither is set, another call has retried or deleted it. */
    JobId failed_dependency;
    bool has_namesake;
} EndedSpan;

void ended_span_free(EndedSpan *span);
void ended_spans_free(List *spans);

typedef struct Requeue {
    StoreRequest request;
    IdSet wanted;    /* jobs that were skipped because of a found job are added to this */
    StateSet states; /* besides skipped jobs, only those still in these states count */
    JobId from;
    const JobChanges *changes; /* or NULL */
    const IdSet *to_change;    /* not those that were only skipped */

    /* A job may be older than some jobs of the label that it depends on. So the batches with such jobs are
     * gathered during a pass over `wanted`, and their skipped jobs are wanted in the next. */
    IdSet batches, batches_for_next_pass;

    /* The results of the last step. */
    JobId next; /* 0 at the end */
    List spans;
} Requeue;

/* After the last step of a pass, prepares another if that is needed, and sets `next`. */
void requeue_plan_next_pass(Requeue *requeue);

void store_find_ended(Store *store, Requeue *requeue, StoreDone done);

/* Leaves out jobs with a dependency that has still not succeeded, and jobs whose unique name is in use by
 * an unfinished batch. */
void store_requeue(Store *store, Requeue *requeue, StoreDone done);

/* Queueing ended jobs again, a few spans at a time. The caller decides between the two requests which may. */
#pragma once

#include "store/database.h"
#include "store/store.h"

typedef struct EndedSpan {
    ListNode node;
    IdRange ids;
    Batch *batch;
    int32_t priority;
    Usec due;         /* of one that never began, or 0 */
    int64_t sequence; /* of its outcome */
    bool requeued;

    /* If it was not, and neither of these is set, another call has retried or deleted it. */
    JobId failed_dependency;
    bool has_namesake;
} EndedSpan;

void ended_span_free(EndedSpan *span);
void ended_spans_free(List *spans);

typedef struct Requeue {
    StoreRequest request;
    IdSet wanted; /* it gains the jobs that were skipped for those that are found */
    StateSet
        states; /* of the wanted jobs that are meant, beside skipped ones; a job may have moved on since */
    JobId from;

    /* Of the last step. */
    JobId next; /* 0 at the end */
    List spans;
} Requeue;

void store_find_ended(Store *store, Requeue *requeue, StoreDone done);

/* It passes over those that have a dependency which has still not succeeded, or an unfinished namesake. */
void store_requeue(Store *store, Requeue *requeue, StoreDone done);

/* Deleting ended jobs with their output, a few spans at a time. */
#pragma once

#include "store/writes.h"

/* A follower's place in a batch. */
typedef struct BatchPin {
    BatchId batch;
    int64_t after; /* a sequence number */
} BatchPin;

/* What clients still wait for. */
typedef struct Pinned {
    IdSet ids;
    ARRAY_OF(BatchPin) batches;
    Words labels; /* each after its user's id and a colon */
} Pinned;

void pinned_free(Pinned *pinned);

typedef struct Removal {
    StoreRequest request;
    IdSet ids;
    int64_t sequence_max; /* jobs that have ended since are left */
    JobId from;
    Pinned pinned;

    /* Of the last step. */
    JobId next; /* 0 at the end */
    int64_t removed, kept;
} Removal;

void store_remove_jobs(Store *store, Removal *removal, StoreDone done);

/* For the rest of the store: finishes deleting the output of jobs that are gone. Not in a transaction. */
void remove_discarded_files(Database *db);

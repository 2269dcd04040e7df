/* Deleting ended jobs with their output. Each request deletes a limited number of spans, so that other
 * commits are not held up. The caller repeats it until `next` is 0. */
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
    Words labels; /* each written as "UID:LABEL" */
} Pinned;

void pinned_free(Pinned *pinned);

typedef struct Removal {
    StoreRequest request;
    IdSet ids;
    int64_t sequence_max; /* jobs whose outcome is later than this are not deleted */
    JobId from;
    Pinned pinned;

    /* The results of the last step. */
    JobId next; /* 0 at the end */
    int64_t removed, kept;
} Removal;

void store_remove_jobs(Store *store, Removal *removal, StoreDone done);

/* For the rest of the store. The first notes that an output file is to go, and returns whether it exists. The
 * second removes those files, outside a transaction. */
bool discard_file(Database *db, ShortText name);
void remove_discarded_files(Database *db);

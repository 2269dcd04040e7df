/* Finding the earlier submission that a new one repeats. It is found by its key, by its unique or
 * coalesce name, or by the id of the batch that the client resumes. */
#pragma once

#include "store/database.h"
#include "store/store.h"

typedef struct Duplicate {
    BatchId batch; /* 0 if there is none */
    JobId first_job;
    int64_t size, item_count;
    InputState input;
    uint64_t digest; /* of its items, if it has a key */
    bool by_name;    /* it was found by its name, so its work need not be the same */
    bool differs;
    char label[LABEL_SIZE_MAX + 1];
} Duplicate;

/* The payload of a single job. All zeros stands for none. */
typedef struct KeyedPayload {
    const char *text;
    uint64_t digest;
} KeyedPayload;

typedef struct FindDuplicate {
    StoreRequest request;
    const Batch *batch;
    KeyedPayload payload;
    BatchId resumed; /* or 0 */

    Duplicate duplicate;
    Batch *earlier; /* the duplicate's batch; the caller drops this reference */
    /* The failed job that halted the earlier batch, so that it takes no more items; or 0. */
    JobId halted_by;
} FindDuplicate;

void store_find_duplicate(Store *store, FindDuplicate *find, StoreDone done);

/* A job keeps its coalesce name only until it starts, and a payload's start is not otherwise stored. The
 * writer applies requests in order, so every later look-up sees this. The caller is not told when it is done.
 */
void store_note_delivery(Store *store, BatchId batch);

/* For the rest of the store. */
Duplicate duplicate_find(Database *db, const Batch *batch, KeyedPayload payload);
BatchId duplicate_unfinished_namesake(Database *db, const Batch *batch);

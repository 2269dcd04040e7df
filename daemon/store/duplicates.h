/* The earlier submission that a new one means: by its key, by its unique name, or outright. */
#pragma once

#include "store/database.h"
#include "store/store.h"

typedef struct Duplicate {
    BatchId batch; /* 0 if there is none */
    JobId first_job;
    int64_t size;
    InputState input;
    uint64_t digest; /* of its items, if it has a key */
    bool by_name;    /* so its work does not matter */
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
    Batch *earlier;  /* the duplicate's, for the caller to drop */
    JobId halted_by; /* its job whose failure keeps it from taking more items, or 0 */
} FindDuplicate;

void store_find_duplicate(Store *store, FindDuplicate *find, StoreDone done);

/* For the rest of the store. */
Duplicate duplicate_find(Database *db, const Batch *batch, KeyedPayload payload);
BatchId duplicate_unfinished_namesake(Database *db, const Batch *batch);

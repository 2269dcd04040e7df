/* Loading payloads shortly before handlers need them. The writer serves this request, so that it runs
 * after the write that adds the jobs, and never returns a job that was refused. */
#pragma once

#include "base/tree.h"
#include "core/record.h"
#include "store/store.h"

/* What handlers need of consecutive jobs. */
typedef struct Chunk {
    ListNode node;
    TreeNode by_id;
    IdRange ids;
    Batch *batch;
    int64_t position;    /* of the first, in its batch */
    int attempts, tries; /* so far */
    char **payloads;     /* one for each id, or NULL once it has been taken */
    int64_t left;
    size_t bytes; /* of those that are left */
} Chunk;

/* It takes over the reference to the batch. The caller then adds a payload for each id, in order. */
Chunk *chunk_new(IdRange ids, Batch *batch);
void chunk_add(Chunk *chunk, const char *payload);
void chunk_free(Chunk *chunk);

typedef struct LoadChunks {
    StoreRequest request;
    RangeArray wanted; /* the most urgent first */
    size_t bytes_enough;
    List chunks;
} LoadChunks;

void store_load_chunks(Store *store, LoadChunks *load, StoreDone done);

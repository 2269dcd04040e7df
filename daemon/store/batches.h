/* Storing and loading batches. A batch holds what the jobs of one submission have in common, such as the
 * command and the environment, so that those are stored only once. */
#pragma once

#include "store/database.h"
#include "store/writes.h"

/* This must match the condition of the index `empty_batches`, or SQLite would not use that index. */
#define BATCH_IS_EMPTY "removed = size AND input != 1 AND (kind = 2 OR removed > 0)"

void batch_insert(Database *db, Batch *batch);

/* Returns a new reference, or NULL after an error. Recently used batches come from a cache. */
Batch *batch_load(Database *db, BatchId id);

/* The same, as the jobs with that edit see it. `edit` may be 0. */
Batch *batch_load_edited(Database *db, BatchId id, int64_t edit);

/* The same for the next two columns of a row. */
Batch *row_batch(Query *row);

/* A copy that the caller may change, or NULL. */
Batch *batch_load_copy(Database *db, BatchId id, int64_t edit);

void batch_delete(Database *db, BatchId id);

bool batch_has_unfinished_jobs(Database *db, BatchId id);

/* Batches to and from their rows. */
#pragma once

#include "store/database.h"
#include "store/writes.h"

/* As the index has it. */
#define BATCH_IS_EMPTY "removed = size AND input != 1 AND (kind = 2 OR removed > 0)"

void batch_insert(Database *db, Batch *batch);

/* Returns a new reference, or NULL after an error. They are cached. */
Batch *batch_load(Database *db, BatchId id);

void batch_delete(Database *db, BatchId id);

bool batch_has_unfinished_jobs(Database *db, BatchId id);

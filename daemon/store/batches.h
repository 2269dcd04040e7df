/* Batches to and from their rows. */
#pragma once

#include "store/database.h"

/* Returns about how many bytes that took. */
int64_t batch_insert(Database *db, Batch *batch);

/* Returns a new reference, or NULL after an error. A connection always asks in the same way. */
Batch *batch_load(Database *db, BatchId id, bool with_environment);

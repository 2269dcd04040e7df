/* How many bytes each user has in the store, for user_storage_max.
 *
 * Whatever adds or deletes rows calls usage_change(), and the writer updates the table `users` in the same
 * transaction. So a crash cannot leave a count that disagrees with the rows. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/list.h"
#include "core/state.h"

typedef struct Database Database;

typedef struct Usage {
    uid_t user;
    int64_t output, commands;
} Usage;

typedef ARRAY_OF(Usage) UsageArray;

/* Roughly how many bytes a job's rows take. Payloads count for less, because those that end together share
 * rows. */
int64_t job_rows_size(JobKind kind);

/* What a row of `outcomes` counts for. The reason and the log of a failed payload are not its output. */
Usage outcome_usage(uid_t owner, JobKind kind, int64_t reason_size, int64_t stdout_size, int64_t stderr_size);

void usage_change(Database *db, Usage change);

/* For the writer, before it commits these requests. */
void usage_write(Database *db, const List *requests);

/* The logs of payloads: what handlers have written about each attempt.
 *
 * A log is kept as rows and not as a file, since thousands may grow at once and most have a line or two. The
 * rows are written while the job runs, and do not depend on its outcome. So if a payload is delivered again
 * under the same attempt, its log just goes on. */
#pragma once

#include "core/record.h"
#include "store/store.h"

typedef struct LogAddition {
    JobId job;
    int attempt;
    uid_t owner;
    Buffer text;
} LogAddition;

typedef struct AppendLogs {
    StoreRequest request;
    ARRAY_OF(LogAddition) additions;
    bool was_shed; /* for a full disk */
} AppendLogs;

void store_append_logs(Store *store, AppendLogs *append, StoreDone done);

/* For the rest of the store. */
int64_t logs_size(Database *db, JobId job, int attempt);

/* Appends the log from `offset` on, until `into` has at least `enough` bytes. It stops between characters. */
void logs_read(Database *db, JobId job, int attempt, int64_t offset, size_t enough, Buffer *into);

/* A log can be too large to delete in one commit. So the first function only notes that the jobs have gone,
 * and the second deletes some of their rows, and returns whether there may be more. */
void logs_discard(Database *db, IdRange jobs, uid_t owner);
bool logs_remove_discarded(Database *db);

/* Changes to jobs after their submission.
 *
 * A job's pool, needs, timeout and retries come from its batch. An edited job stays in that batch, so that
 * its map, its label and its key still find it, and names a row of `edits` with what differs. A row never
 * changes, and all jobs that are edited alike share one. */
#pragma once

#include "store/database.h"
#include "store/store.h"

/* The pool of the span `j` in the batch `b`. */
#define JOB_POOL "ifnull((SELECT pool FROM edits WHERE j.edit IS NOT NULL AND id = j.edit), b.pool)"

typedef struct JobChanges {
    OptionChanges options;
    bool sets_due, sets_paused;
    Due due;
    bool paused;
} JobChanges;

/* What `changes` points to has to last until it is done. */
typedef struct EditJobs {
    StoreRequest request;
    IdSet ids;
    JobChanges changes;
} EditJobs;

void store_edit_jobs(Store *store, EditJobs *edit, StoreDone done);

/* For the rest of the store. The first takes whole spans. The last deletes an edit, which may be 0, if no job
 * has it any more. */
void edit_spans(Database *db, IdRange spans, const JobChanges *changes);
void edit_load(Database *db, int64_t edit, Batch *batch);
void edit_release(Database *db, int64_t edit);

/* The requests that change the store. The caller fills in a request's structure and passes it to the
 * function below it. The writer applies requests in the order in which they were made. */
#pragma once

#include "core/record.h"
#include "store/duplicates.h"
#include "store/store.h"

/* Adds jobs with consecutive ids to a batch, and says whether more may follow. */
typedef struct AddJobs {
    StoreRequest request;
    Batch *batch;
    bool new_batch;
    const char *label; /* for a batch that has none yet */
    JobId first_id;
    int64_t count, first_position;
    const char *items; /* `count` words, if the batch has items */
    int32_t priority;
    Usec submitted;
    Due due;
    uint64_t digest;    /* of all its items so far */
    int64_t item_count; /* how many those are, in a map */
    InputState input;
    JobId replaces;   /* a queued job that is dropped if these are added, or 0 */
    BatchId hook_of;  /* the batch whose --on-end this job is, or 0 */
    bool is_accepted; /* its job may run already, so this write is never refused, and is in no hurry */

    Duplicate duplicate; /* set if a new batch has a duplicate by now; then nothing is added */
    bool batch_is_gone;  /* set if an existing batch has been deleted; then nothing is added */
} AddJobs;

void store_add_jobs(Store *store, AddJobs *add, StoreDone done);

/* Keeps the next daemon from giving out any id up to `last`. */
typedef struct ReserveIds {
    StoreRequest request;
    JobId last;
} ReserveIds;

void store_reserve_ids(Store *store, ReserveIds *reserve, StoreDone done);

typedef struct CutBatchShort {
    StoreRequest request;
    BatchId batch;
    InputState input;
} CutBatchShort;

void store_cut_batch_short(Store *store, CutBatchShort *cut, StoreDone done);

/* Cancels the input of open batches to which no client is adding items at the moment. */
typedef struct CancelInputs {
    StoreRequest request;
    const Selection *selection;
} CancelInputs;

void store_cancel_inputs(Store *store, CancelInputs *cancel, StoreDone done);

/* Records that a job starts, and loads what is needed to run it. */
typedef struct StartJob {
    StoreRequest request;
    JobId id;
    Usec started;

    Batch *batch; /* NULL if the job was never stored */
    char *item;
    int64_t position;
    int attempt, tries;
} StartJob;

void store_start_job(Store *store, StartJob *start, StoreDone done);

/* Takes back the start of a command that never reached its runner. The caller is not told when that is done.
 */
void store_undo_start(Store *store, JobId job);

/* Why a job is not to start again, even after a crash. The store holds these numbers. */
typedef enum StopRequest {
    NO_STOP_REQUEST,
    CANCEL_REQUESTED,
    HALT_REQUESTED,
} StopRequest;

/* Records that unfinished jobs are about to be cancelled, or that a running command must not be retried. */
typedef struct RequestStop {
    StoreRequest request;
    IdSet ids;
    StopRequest stop;
} RequestStop;

void store_request_stop(Store *store, RequestStop *stop, StoreDone done);

typedef struct SetPriority {
    StoreRequest request;
    IdSet ids;
    int32_t priority;
} SetPriority;

void store_set_priority(Store *store, SetPriority *set, StoreDone done);

/* What is left to do about an attempt's output files. */
typedef enum OutputFiles {
    FILES_SEALED,
    FILES_HAVE_SCRATCH, /* remove those that the outcome makes needless, after the commit */
    FILES_UNFLUSHED,    /* no worker has flushed them, so do that before the commit */
} OutputFiles;

/* Gives jobs an outcome. If there are several jobs and the outcome has results, it has one line for each
 * job. */
typedef struct EndJobs {
    StoreRequest request;
    IdSet ids;
    Outcome outcome;
    ARRAY_OF(struct ResultRange) result_ranges; /* where those lines are, while they may be out of order */
    int attempt;                                /* 0 if they never started */
    Usec started;                               /* 0 if the store already has the start time */
    bool is_put_off;                            /* that attempt uses up no retry */
    Usec retry_at;                              /* if it is not 0, only the attempt has ended */
    OutputFiles files;                          /* the files of that attempt of the first job */
} EndJobs;

void store_end_jobs(Store *store, EndJobs *end, StoreDone done);

/* Adds a payload that succeeded, in any order, to a request that has not been sent off. */
void end_jobs_add_result(EndJobs *end, JobId job, Slice line);

/* For the rest of the store. */
void outcomes_drop_job(Database *db, JobId job, Usec time);

typedef struct PoolChanges {
    const char *name;
    int64_t min_workers, max_workers, offset;
    bool paused;
    Usec throttled_until;
} PoolChanges;

typedef struct SavePool {
    StoreRequest request;
    PoolChanges changes;
} SavePool;

void store_save_pool(Store *store, SavePool *save, StoreDone done);

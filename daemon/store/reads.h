/* Reading job records and their output. Each request returns one page, so that a large listing holds up
 * neither the reader nor the main thread. The caller repeats the request for the next page. */
#pragma once

#include "core/record.h"
#include "store/store.h"

typedef struct LoadJobs {
    StoreRequest request;
    const IdSet *ids;
    bool with_output;
    bool brief; /* a record for each span, with its `commands` in place of items, results, logs and history */
    JobId after; /* moves on with each page; the last page leaves no member of `ids` past it */
    List records;
} LoadJobs;

void store_load_jobs(Store *store, LoadJobs *load, StoreDone done);

/* Does the same as store_barrier() with `retries_forever` followed by store_load_jobs(), but in one
 * request. It does not look up the users' names. */
void store_read_back_jobs(Store *store, LoadJobs *load, StoreDone done);

/* A batch's jobs in the order in which they ended, with their inline output. */
typedef struct LoadOutcomes {
    StoreRequest request;
    BatchId batch;
    int64_t after;     /* a sequence number, which moves on with each page */
    int64_t delivered; /* jobs that have been read */
    bool with_items;

    bool exists, caught_up;
    bool all_ended; /* all the batch's jobs have ended and have been read */
    uid_t owner;
    int64_t size, item_count;
    InputState input;
    char label[LABEL_SIZE_MAX + 1];
    List records;
} LoadOutcomes;

void store_load_outcomes(Store *store, LoadOutcomes *load, StoreDone done);

/* Reads again an outcome that LoadOutcomes has returned. */
typedef struct LoadOutcome {
    StoreRequest request;
    int64_t sequence;
    IdRange jobs;
    bool with_items;
    List records; /* none if it has been deleted */
} LoadOutcome;

void store_load_outcome(Store *store, LoadOutcome *load, StoreDone done);

typedef struct OutputPiece {
    int64_t offset;

    int64_t size; /* of the whole stream so far */
    Buffer data;  /* from `offset` on, though not always to the end */
    int file;     /* in place of `data`, or -1 */
} OutputPiece;

/* A job's output so far, whether or not it has ended. */
typedef struct LoadOutput {
    StoreRequest request;
    JobId id;
    int attempt;   /* 0 for the last that has begun */
    bool as_files; /* if a stream is in a file, open the file instead of reading it */
    OutputPiece pieces[STREAM_COUNT];
    /* Empty if there is no such job; otherwise the job, followed by the attempt if the job was tried again
     * after it. */
    List records;
} LoadOutput;

void store_load_output(Store *store, LoadOutput *load, StoreDone done);
void load_output_clear(LoadOutput *load);

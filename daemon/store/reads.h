/* Reading job records and their output, a page at a time. */
#pragma once

#include "core/record.h"
#include "store/store.h"

typedef struct LoadJobs {
    StoreRequest request;
    const IdSet *ids;
    bool with_output;
    JobId after; /* moves on with each page; the last page leaves no member of `ids` past it */
    List records;
} LoadJobs;

void store_load_jobs(Store *store, LoadJobs *load, StoreDone done);

/* As a barrier that retries for ever and then store_load_jobs(), but in one trip, and without the users'
 * names. */
void store_read_back_jobs(Store *store, LoadJobs *load, StoreDone done);

/* A batch's jobs in the order in which they ended, with their inline output. */
typedef struct LoadOutcomes {
    StoreRequest request;
    BatchId batch;
    int64_t after;     /* a sequence number, which moves on with each page */
    int64_t delivered; /* jobs that have been read */

    bool exists, caught_up;
    bool all_ended; /* and have been read */
    uid_t owner;
    int64_t size;
    InputState input;
    char label[LABEL_SIZE_MAX + 1];
    List records;
} LoadOutcomes;

void store_load_outcomes(Store *store, LoadOutcomes *load, StoreDone done);

/* One of those outcomes again. */
typedef struct LoadOutcome {
    StoreRequest request;
    int64_t sequence;
    IdRange jobs;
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
    bool as_files; /* leave a stream that is a file unread, and open it */
    OutputPiece pieces[STREAM_COUNT];
    List records; /* none; or the job, and then the attempt if the job was tried again after it */
} LoadOutput;

void store_load_output(Store *store, LoadOutput *load, StoreDone done);
void load_output_clear(LoadOutput *load);

/* Finding the ids of the jobs that match a client's selection, and counting them by state. */
#pragma once

#include "core/record.h"
#include "store/store.h"

typedef struct Matches {
    IdSet ids;
    int64_t counts[JOB_STATE_COUNT];
    IdSet unsuccessful; /* the first SAMPLE_SIZE */
    JobId foreign;      /* the first scanned job of a user other than the selection's owner, or 0 */
    uid_t foreign_owner;
    bool input_open, input_cut_short;
} Matches;

constexpr int SAMPLE_SIZE = 20;

void matches_free(Matches *matches);
int64_t matches_count(const Matches *matches, StateSet states);

typedef struct SelectJobs {
    StoreRequest request;
    const Selection *selection;
    Matches matches;
    IdRange left; /* to be looked at */
} SelectJobs;

void store_select_jobs(Store *store, SelectJobs *select, StoreDone done);

/* Finds the latest batch that has a job which matches, and makes it the selection's `batch`. The caller frees
 * the matches. */
typedef struct FindLastBatch {
    Selection *selection;
    bool is_found;
    JobId only_job; /* of a batch that is not a map */

    SelectJobs select;
    BatchId passed;
} FindLastBatch;

void store_find_last_batch(Store *store, FindLastBatch *find, StoreDone done);

/* The SAMPLE_SIZE jobs that ended last. */
typedef struct SelectLatest {
    StoreRequest request;
    IdSet *add_to;
    bool left_some_out;
} SelectLatest;

void store_select_latest(Store *store, SelectLatest *select, StoreDone done);

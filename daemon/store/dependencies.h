/* Which jobs the jobs of a batch wait for. */
#pragma once

#include "store/database.h"
#include "store/store.h"

/* Finds out what has become of jobs. It is a request to the writer, so that it sees all that came before. */
typedef struct CheckJobs {
    StoreRequest request;
    IdSet ids;
    const IdSet *must_succeed;
    JobId missing, unsuccessful; /* the first of each, or 0 */
    IdSet unfinished;
} CheckJobs;

void store_check_jobs(Store *store, CheckJobs *check, StoreDone done);

/* For the rest of the store. */
void dependencies_insert(Database *db, const Batch *batch);
void dependencies_load(Database *db, Batch *batch);

/* A job that the batch needs to succeed and that has ended otherwise, or 0. */
JobId dependencies_first_broken(Database *db, BatchId batch);

/* The batches that wait, or waited, for any of these jobs. */
IdSet dependents_of(Database *db, IdRange jobs);

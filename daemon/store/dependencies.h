/* The jobs that a batch depends on. Dependencies are stored once for each batch, since all its jobs share
 * them. */
#pragma once

#include "store/database.h"
#include "store/store.h"

/* Finds out the states of jobs. The writer serves this request, so that it sees all earlier writes. */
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

/* Returns a job that has ended without success although the batch needs it to succeed, or 0. */
JobId dependencies_first_broken(Database *db, BatchId batch);

/* The batches that wait, or waited, for any of these jobs. */
IdSet dependents_of(Database *db, IdRange jobs);

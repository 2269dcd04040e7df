/* Dependencies on labels. Each is one row, and the jobs that it means are found whenever it is checked; see
 * LabelDependency. */
#pragma once

#include "store/database.h"
#include "store/store.h"

/* The writer serves this request, so that it sees all earlier writes. */
typedef struct CheckLabel {
    StoreRequest request;
    LabelDependency dependency;
    LabelState state;
} CheckLabel;

void store_check_label(Store *store, CheckLabel *check, StoreDone done);

/* For the rest of the store. */
void labels_insert(Database *db, const Batch *batch);
void labels_load(Database *db, Batch *batch);

/* Returns why the batch's jobs would be skipped because of a label, as in Gate.broken_by. */
JobId labels_first_broken(Database *db, const Batch *batch);

/* The batches that wait, or waited, for this batch by its label. */
IdSet label_dependents_of(Database *db, BatchId batch);

/* Lets those batches remember a cause that is about to be deleted. */
void label_dependents_break(Database *db, BatchId batch, JobId cause);

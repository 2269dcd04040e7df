/* Turning spans and their outcomes into job records, a page at a time. Only the store uses this. */
#pragma once

#include "store/database.h"

/* A page is small enough that the main thread can turn it into JSON without a noticeable delay. */
constexpr size_t PAGE_BYTES = 128 * KIB;

typedef struct Page {
    List *records;
    bool with_output, brief; /* as in LoadJobs */
    bool with_items;         /* outcomes otherwise have only bundles, and the items that have a reason */
    size_t bytes;
} Page;

bool page_is_full(const Page *page);

/* Returns the id up to which the range has been read. */
JobId page_add_jobs(Database *db, Page *page, IdRange range);

/* Adds the batch's jobs whose latest outcomes have a sequence number in the range, and counts them in
 * `count`. Payloads that succeeded together stay one record. Returns the sequence number up to which the
 * range has been read. */
int64_t page_add_outcomes(Database *db, Page *page, BatchId batch, IdRange sequences, int64_t *count);

/* Adds the jobs of one outcome as page_add_outcomes() did, even if they have been retried since. */
void page_add_outcome(Database *db, Page *page, int64_t sequence, IdRange jobs);

/* Adds the job as it stood at the end of an attempt after which it was tried again, if there is one. */
bool page_add_past_attempt(Database *db, Page *page, JobId job, int attempt);

/* The attempt whose log a payload's record has. */
int payload_log_attempt(const JobRecord *record);

/* Fills in the users' names. A look-up can be slow, so call this after the transaction, which a checkpoint
 * may be waiting for. */
void records_name_users(Database *db, List *records);

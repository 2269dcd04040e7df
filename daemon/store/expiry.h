/* Finding the ended jobs that are past their pool's keep or keep_max. Nothing is deleted here; see
 * removal.h. */
#pragma once

#include "core/record.h"
#include "store/store.h"

typedef struct KeepRule {
    const char *pool; /* NULL in the last rule, which is for all other pools */
    Usec keep;
    bool only_results; /* `keep` is only for payloads that succeeded */
    int64_t keep_max;
    int64_t seen; /* how many succeeded jobs the scan has passed */
} KeepRule;

typedef struct FindExpired {
    StoreRequest request;
    ARRAY_OF(KeepRule) rules;
    Usec now;

    /* Whether to apply keep_max. If so, the scan visits every outcome, newest first. Otherwise it begins
     * at the oldest, and stops where nothing can have expired yet. */
    bool counts;

    bool goes_on; /* continue from where the last scan by age stopped with `found_enough` */

    int64_t cursor, sequence_max;
    RangeArray ranges; /* of the expired jobs */
    Usec next_due;     /* the earliest time at which a job that was scanned and kept expires by age */
    bool found_enough; /* the scan stopped early, so more jobs may have expired */
} FindExpired;

void store_find_expired(Store *store, FindExpired *find, StoreDone done);

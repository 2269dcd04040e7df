/* Finding the ended jobs that are past their pool's keep or keep_max. */
#pragma once

#include "core/record.h"
#include "store/store.h"

typedef struct KeepRule {
    const char *pool; /* NULL for any other, in the last */
    Usec keep;
    bool only_results; /* `keep` is only for payloads that succeeded */
    int64_t keep_max;
    int64_t seen; /* succeeded jobs */
} KeepRule;

typedef struct FindExpired {
    StoreRequest request;
    ARRAY_OF(KeepRule) rules;
    Usec now;

    /* With this it looks at every outcome from the newest back. Otherwise it goes from the oldest, and only
     * as far as any can have expired. */
    bool counts;

    bool goes_on; /* from where the last round by age had found enough */

    int64_t cursor, sequence_max;
    RangeArray ranges; /* of the expired jobs */
    Usec next_due;     /* when the first of the others expires by age, as far as it has looked */
    bool found_enough; /* for now, so there are more */
} FindExpired;

void store_find_expired(Store *store, FindExpired *find, StoreDone done);

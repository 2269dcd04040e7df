/* Giving the database's free pages back to the file system. Each request is a short step in a transaction of
 * its own, so that its failure refuses no other write. The caller repeats it while `pages_left` is not 0. */
#pragma once

#include "store/store.h"

typedef enum ShrinkRule {
    SHRINK_NEVER,
    SHRINK_IF_MOSTLY_FREE, /* and large; otherwise new jobs will soon use the pages again */
    SHRINK_IF_ANY_FREE,    /* beyond a trifle */
} ShrinkRule;

typedef struct Shrink {
    StoreRequest request;
    ShrinkRule rule;
    bool has_begun; /* the rule was met */
    int64_t pages_left;
} Shrink;

void store_shrink(Store *store, Shrink *shrink, StoreDone done);

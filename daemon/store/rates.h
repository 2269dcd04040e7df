/* The latest starts of pools that have a rate, so that the rate holds across a restart. */
#pragma once

#include "base/units.h"
#include "store/store.h"

typedef struct CountStart {
    StoreRequest request;
    const char *pool;
    Usec time;
    Usec span; /* starts that are older than this are forgotten */
} CountStart;

void store_count_start(Store *store, CountStart *count, StoreDone done);

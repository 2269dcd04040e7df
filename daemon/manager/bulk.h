/* Doing something to each unfinished job of a set, in steps that hold nothing else up for long. */
#pragma once

#include "manager/manager.h"

typedef struct Bulk {
    Manager *manager;
    const IdSet *jobs;
    Cancellation *cancellation; /* in place of `visit`, or NULL */
    void (*visit)(struct Bulk *bulk, Job *job);
    void (*end_step)(struct Bulk *bulk); /* may be NULL */
    void (*done)(struct Bulk *bulk);     /* `barrier` then says whether all is on disk */

    JobId from;
    StoreRequest barrier;
} Bulk;

void bulk_start(Bulk *bulk);

/* Counting crashes, for core/suspect.h.
 *
 * A crash cannot record itself. So it is counted in advance, when the daemon or a suspect starts, and the
 * count is taken back when that has ended in any other way. */
#pragma once

#include "core/state.h"
#include "store/store.h"

typedef struct CountCrash {
    StoreRequest request;
    JobId job;
    int change;
} CountCrash;

void store_count_crash(Store *store, CountCrash *count, StoreDone done);

/* The same for a count that is taken back, where no one waits for it. */
void store_uncount_crash(Store *store, JobId job);

void store_note_daemon_started(Store *store);
void store_note_daemon_stopped(Store *store);

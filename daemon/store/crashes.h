/* Counting crashes, for core/suspect.h.
 *
 * Nothing can be recorded during a crash. So a crash is counted in advance, when the daemon or a suspected
 * job starts, and the count is taken back when the daemon or the job ends without one. */
#pragma once

#include "core/state.h"
#include "store/store.h"

typedef struct CountCrash {
    StoreRequest request;
    JobId job;
    int change;
} CountCrash;

void store_count_crash(Store *store, CountCrash *count, StoreDone done);

/* Takes back a crash that was counted in advance. The caller is not told when that is done. */
void store_uncount_crash(Store *store, JobId job);

void store_note_daemon_started(Store *store);
void store_note_daemon_stopped(Store *store);

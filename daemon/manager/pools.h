/* Keeps what wpctl has changed in a pool, its offset and its pause, across restarts and reloads. */
#pragma once

#include "core/scheduler.h"
#include "store/writes.h"

void pools_save(Store *store, const Pool *pool);
void pools_restore(Scheduler *scheduler, const PoolChanges *changes);

/* Drops each offset that no longer fits the file, and appends a sentence about it to `changes`. */
void pools_follow_file(Scheduler *scheduler, Store *store, Words *changes);

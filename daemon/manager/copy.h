/* What the daemon does on a copy of a store (store/copy.h). Until the user resumes a pool, it starts no job
 * and lets none expire. */
#pragma once

#include "core/scheduler.h"
#include "manager/retention.h"
#include "store/store.h"

/* At start-up, once the pools have been restored. It does nothing unless the store is a copy. */
void copy_pause_pools(Scheduler *scheduler, Store *store);

/* Returns a sentence that says why the pools are paused, or NULL if the store is no copy. */
const char *copy_explanation(const Store *store);

void copy_note_resume(Store *store, Retention *retention);

/* Finds waits that can never end.
 *
 * Suppose that every job which does not wait ends, and frees its worker and its resources. Then so can each
 * waiting job whose awaited jobs can, and so on. Those that are left over are stuck for good. */
#pragma once

#include "core/model.h"

/* Returns NULL, or how that running job is stuck, for the caller to free. */
char *deadlock_explain(Scheduler *scheduler, JobId parent);

IdSet deadlock_find_all(Scheduler *scheduler);

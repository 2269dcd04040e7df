/* Renewal replaces a pool's handlers one at a time, so that the pool keeps working even if the new ones
 * fail to start. A successor starts beside the old handlers, and one of those retires only when it is
 * ready. If there is no room for one more worker, an old handler has to retire first. */
#pragma once

#include "core/model.h"

/* Events. The first marks all of the pool's present workers as outdated. The second clears the mark from
 * those that were marked on request, so they stay. */
void scheduler_renew_pool(Scheduler *scheduler, Pool *pool, Outdated why);
void scheduler_call_off_renewal(Pool *pool);

/* Whether no old handler is left, and a new one is ready if any is loading. */
bool pool_is_renewed(const Pool *pool);

/* For the rest of the core. */
void renewal_advance(Scheduler *scheduler, Pool *pool);
void renewal_succeed(Scheduler *scheduler, Worker *ready);

/* Replacing a pool's handlers one at a time. A successor starts beside the old ones, and only when it is
 * ready does one of them retire. Where there is no room for one more, an old one has to go first. */
#pragma once

#include "core/model.h"

/* Events. The first marks every worker that the pool has now, and the second keeps those that were marked
 * on request. */
void scheduler_renew_pool(Scheduler *scheduler, Pool *pool, Outdated why);
void scheduler_call_off_renewal(Pool *pool);

/* Whether no old handler is left, and a new one is ready if any is loading. */
bool pool_is_renewed(const Pool *pool);

/* For the rest of the core. */
void renewal_advance(Scheduler *scheduler, Pool *pool);
void renewal_succeed(Scheduler *scheduler, Worker *ready);

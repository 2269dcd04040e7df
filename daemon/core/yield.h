/* Makes handlers give up resources that other pools need.
 *
 * A handler holds its resources for as long as it lives, so a handler above min_workers is retired when
 * another pool waits for them. A handler that has work may first work for as long as it took to load, so
 * that pools do not spend all their time loading. */
#pragma once

#include "core/model.h"

/* Called before each round of dispatch. It also sets `pool->defers`, which keeps the pool from starting
 * another handler that would take the slots back. */
void pool_yield_resources(Scheduler *scheduler, Pool *pool);

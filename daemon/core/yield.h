/* A handler holds its resources for life, so one above min_workers retires when another pool waits for them.
 * If it has work, it first gets as long for that as it took to load. */
#pragma once

#include "core/model.h"

/* Before each turn. It also decides whether the pool `defers`. */
void pool_yield_resources(Scheduler *scheduler, Pool *pool);

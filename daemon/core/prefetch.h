/* Prefetching sends jobs to a handler that is still busy, so that tiny jobs do not each wait for a round
 * trip.
 *
 * A prefetched job cannot be taken back, and a slow job delays all that are behind it. So "auto"
 * prefetches only in proportion to the pool's unbroken run of tiny jobs, and only a small part of what is
 * queued. Consecutive jobs are spread over the handlers, so that a burst of slow ones does not land on
 * one. */
#pragma once

#include "core/model.h"

/* Call it when no more jobs can start on workers of their own. Returns whether a refill was due, in which
 * case the queue may have changed. */
bool prefetch_fill(Scheduler *scheduler, Pool *pool);

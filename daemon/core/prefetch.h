/* Prefetching sends jobs to a handler that is still busy, so that tiny jobs do not each wait for a round
 * trip.
 *
 * A prefetched job cannot be taken back, and a slow job delays all that are behind it. So "auto"
 * prefetches only in proportion to the pool's unbroken run of tiny jobs, and only a small part of what is
 * queued. Any run of jobs may turn out to be slow, so all handlers get the same share of it, in short turns.
 * While one of them cannot take its share, the others get only a few jobs each. */
#pragma once

#include "core/model.h"

/* Call it when no more jobs can start on workers of their own. Returns whether a refill was due, in which
 * case the queue may have changed. */
bool prefetch_fill(Scheduler *scheduler, Pool *pool);

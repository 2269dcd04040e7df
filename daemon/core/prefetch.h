/* Writing jobs ahead to busy handlers, so that tiny ones do not each wait for a round trip.
 *
 * A job that is written ahead cannot be taken back, and a slow one holds up all behind it. So "auto" trusts
 * a pool only in proportion to its run of tiny jobs, and only with a small part of what is queued. And jobs
 * are dealt like cards, so that a burst of slow ones is shared. */
#pragma once

#include "core/model.h"

/* For when no more jobs can start on workers of their own. Returns whether a deal was due, which may have
 * changed the queue. */
bool prefetch_fill(Scheduler *scheduler, Pool *pool);

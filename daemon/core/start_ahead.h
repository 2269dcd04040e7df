/* Storing a command's start while its worker is still busy, so that tiny commands do not each wait for a
 * flush.
 *
 * After a run of short commands, a worker whose job has begun is given its next one. Its runner starts that
 * as soon as the first has ended. If the first turns out not to be short, the runner declines the next, which
 * goes back to the queue. So a job is never behind another for longer than START_AHEAD_HOLD, and need not be
 * taken back for a pause, a higher priority or an idle worker. Each worker still has at most one stored start
 * that has not begun. */
#pragma once

#include "core/model.h"

/* Whether the pool's runners should say when each command has begun. */
bool pool_starts_ahead(const Scheduler *scheduler, const Pool *pool);

/* The event: the attempt's process exists. */
void scheduler_attempt_began(Scheduler *scheduler, Attempt *attempt);

/* For the rest of the core. */
void start_ahead_note_run(Pool *pool, Usec ran);

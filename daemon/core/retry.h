/* Decides whether a job is tried again after an attempt, and when. (`wpctl retry` is methods/retry.c.) */
#pragma once

#include "core/model.h"

/* How long after an attempt that ended in `state` the job is tried again; NEVER if it is not. `tries` counts
 * its attempts since it was submitted or retried by hand. */
Usec retry_delay_after(Scheduler *scheduler, const Pool *pool, const Batch *batch, int tries, JobState state);

/* The delay doubles with each try, up to a maximum, and has some jitter. `chance` is from 0 to 1. */
Usec retry_backoff(Usec retry_delay, int tries, double chance);
Usec retry_backoff_max(Usec retry_delay);

/* For the rest of the core. A job that was cancelled, or whose batch has halted, is never tried again. */
bool attempt_may_be_retried(const Attempt *attempt);

/* Puts in words why a job is not starting, for `show` and `status`. core/block.h finds the reason. */
#pragma once

#include <jansson.h>

#include "core/record.h"
#include "core/scheduler.h"

/* Why the pool starts no job at all, and what to do about it; or NULL. */
json_t *describe_standstill(const Scheduler *scheduler, const Pool *pool);

/* Why this job, which is waiting or queued, is not running. */
json_t *describe_wait(const Scheduler *scheduler, const Job *job, const JobRecord *record);

/* A warning if the pool does not let a job run for as long as its own timeout, or NULL. */
json_t *describe_shorter_timeout(const Pool *pool, Usec timeout);

/* What happens to a job outside its attempts: it passes its gate, changes its priority, and leaves the
 * scheduler. Every job leaves through job_end(), so that no wait or gate can miss its end. */
#pragma once

#include "core/model.h"

/* An event. The job must not have started. */
void scheduler_set_priority(Job *job, int32_t priority);

/* For the rest of the core. */

/* Puts a job in its queue, from a gate or from a worker, and tells the waits that may want to start it. */
void job_enqueue(Scheduler *scheduler, Job *job);

/* Moves jobs whose gates have opened into their queues, and skips those whose dependencies have failed.
 * Returns when to call again. */
Usec jobs_release_due(Scheduler *scheduler);

/* Both end the job and free it. `cause` is the dependency for which it is skipped, or 0. */
void job_end_unstarted(Scheduler *scheduler, Job *job, StopReason stop_reason, JobId cause);
void job_end(Scheduler *scheduler, Job *job, JobState state, bool was_stored);

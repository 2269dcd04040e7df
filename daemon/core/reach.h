/* A wait's reach is all the jobs that have to end before it is over: its own, and those that they depend
 * on.
 *
 * Dispatch looks there for a child to start, and core/deadlock.c looks there for what keeps the wait from
 * ending. Both ask often, so each job is looked at only once, and the wait remembers what was found. Only
 * waits that have a blocked parent keep a reach. */
#pragma once

#include "core/model.h"

/* Then checking one of its jobs is enough. */
static inline bool wait_is_for_one_subqueue(const Scheduler *scheduler, const Wait *wait) {
    return wait->one_subqueue && wait->reach.size == 0 && !scheduler->has_moved_jobs;
}

/* The next unfinished job in the reach, or NULL. One job stands for a run of them at the same gate. */
Job *wait_next_job(const Scheduler *scheduler, const Wait *wait, const Job *after);

/* The next queued job in the reach, or NULL. Without `after`, the first. */
Job *wait_next_queued(const Scheduler *scheduler, Wait *wait, const Job *after);

/* The subqueues of the unfinished jobs in the reach, and of some that have ended. */
const SubqueueArray *wait_subqueues(const Scheduler *scheduler, Wait *wait);

/* Tells every wait that this job is now queued or at a gate, in case the wait has already looked at it. */
void waits_note_unstarted(const Scheduler *scheduler, const Job *job);

/* Tells the waits for the gate's jobs that it waits for more than before. Returns whether there are any. */
bool waits_note_gate(const Scheduler *scheduler, const Gate *gate);

/* A blocked parent without a child that waits for the jobs that this batch is still to get, or NULL. */
Attempt *parent_awaiting_batch(const Scheduler *scheduler, BatchId batch);

void wait_find_reach(const Scheduler *scheduler, Wait *wait);
void wait_forget_jobs(Wait *wait);

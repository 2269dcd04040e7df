/* Nested jobs: running jobs that wait for other jobs.
 *
 * A job that waits for other jobs is a blocked parent. If such parents filled a pool, the jobs that they
 * wait for could never start. So a blocked parent "lends its place": one of those jobs at a time may run
 * as its child, ahead of the queue. The child has a worker of its own, but uses the parent's place under
 * max_workers.
 *
 * The place is never lent to an unrelated queued job, since that might only start more jobs that wait. */
#pragma once

#include "core/model.h"

/* Makes the wait's waiter, if it has one, a blocked parent. Returns why the wait could never end, or NULL. */
char *nesting_begin(Scheduler *scheduler, Wait *wait);
void nesting_end(Scheduler *scheduler, Wait *wait);

/* The attempt of the job `waiter`, or NULL if that job has not started and so has no place to lend. `awaited`
 * is for handler_likely_caller(). */
Attempt *nesting_parent(const Scheduler *scheduler, JobId waiter, const IdSet *awaited);

void nesting_adopt(Attempt *parent, Attempt *child);
void nesting_detach(Scheduler *scheduler, Attempt *child);

/* Unlinks an attempt that is ending from its waits, its parent and its child. `next_attempt` is the next
 * job of the same handler, or NULL. It takes over the waits, because they are really its own: the handler
 * began them after it had answered `attempt`, but before the scheduler learned of that answer. In a
 * concurrent handler, the waits go to its other jobs. */
void nesting_forget(Scheduler *scheduler, Attempt *attempt, const Attempt *next_attempt);

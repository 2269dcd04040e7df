/* Nested work. A job that waits for other jobs is a blocked parent: one of those at a time may run in its
 * place, as its child, ahead of the queue and on a worker of its own. The place is never lent to just any
 * queued job, since that would only start more waiters. */
#pragma once

#include "core/model.h"

/* Makes the wait's waiter, if it has one, a blocked parent. Returns why the wait could never end, or NULL. */
char *nesting_begin(Scheduler *scheduler, Wait *wait);
void nesting_end(Scheduler *scheduler, Wait *wait);

/* The attempt of a job that may lend, or NULL. */
Attempt *nesting_parent(const Scheduler *scheduler, JobId waiter);

void nesting_adopt(Attempt *parent, Attempt *child);
void nesting_detach(Scheduler *scheduler, Attempt *child);

/* `heir` is the next job of the same handler, or NULL. The waits are really its own: they began after this
 * one was answered, and before that was known. */
void nesting_forget(Scheduler *scheduler, Attempt *attempt, const Attempt *heir);

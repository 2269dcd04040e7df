/* Supervision decides what follows when a worker becomes ready, breaks, leaks or exits, and when a
 * deadline passes.
 *
 * A worker has leaked when it cannot be stopped. It is then written off: its attempts end and its pool may
 * replace it, but it counts against max_total_workers until its thread exits. */
#pragma once

#include "core/model.h"

/* Events. */
void scheduler_worker_ready(Scheduler *scheduler, Worker *worker);
void scheduler_worker_broke(Scheduler *scheduler, Worker *worker); /* its handler will answer no more */
void scheduler_worker_dying(Scheduler *scheduler, Worker *worker); /* its thread is exiting undismissed */
void scheduler_worker_gone(Scheduler *scheduler, Worker *worker);  /* frees the worker */

/* For the rest of the core. Acts on the deadlines that have passed, and returns the next. */
Usec deadlines_expire(Scheduler *scheduler);

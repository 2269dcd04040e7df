/* Deadlines, and the steps from a request to stop to a leak: a grace, SIGTERM, SIGKILL.
 *
 * Each attempt has a deadline for its time limits and its stop. Each worker has one for the start and the end
 * of its handler. A worker that is stuck could not keep its own deadlines, so the scheduler keeps them all.
 * core/supervision.c acts on those that pass. */
#pragma once

#include "core/queue.h"

/* Time enough for the likes of `cmd > >(tee log)` to write their last bytes, or for a tiny job to be
 * answered. */
constexpr Usec SHORT_GRACE = 100 * MSEC;

/* How long a command may have run for its runner to keep the next one; see core/start_ahead.h. */
constexpr Usec START_AHEAD_HOLD = 20 * MSEC;

typedef struct Worker Worker;

typedef enum KillStep {
    KILL_NOT_BEGUN,
    KILL_AFTER_GRACE,
    KILL_SENT_SIGTERM,
    KILL_SENT_SIGKILL,
} KillStep;

typedef struct Deadline {
    Worker *worker;
    Attempt *attempt; /* NULL if it is the worker's own */
    Usec due;
    KillStep kill_step;
    TreeNode by_due; /* in the scheduler, unless `due` is NEVER */
} Deadline;

/* For the rest of the core. */
int deadline_compare(const TreeNode *a, const TreeNode *b);
void deadline_set(Scheduler *scheduler, Deadline *deadline, Usec due);
Deadline *deadline_first(const Scheduler *scheduler); /* or NULL */

/* Sends SIGTERM after `grace`. It does nothing if a stop is under way. */
void deadline_begin_stop(Scheduler *scheduler, Deadline *deadline, Usec grace);

/* Sends the next signal, and sets the deadline for the step after it. */
void deadline_escalate(Scheduler *scheduler, Deadline *deadline);

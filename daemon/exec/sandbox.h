/* Where a worker's processes run: a runner in a cgroup, with the pool's limits and the right user.
 *
 * Both kinds of task start their processes through a sandbox, which replaces the runner or the cgroup when
 * necessary. Only the worker's thread uses it. */
#pragma once

#include "base/words.h"
#include "exec/cgroup.h"
#include "exec/launch.h"
#include "exec/runner.h"
#include "exec/worker.h"

enum {
    SANDBOX_FDS = 2
};

typedef enum SandboxEvent {
    SANDBOX_QUIET,
    SANDBOX_STARTED,
    SANDBOX_LINGERING, /* the program has ended, and some of its descendants have not */
    SANDBOX_ENDED,
} SandboxEvent;

typedef struct Sandbox {
    WorkerThread *worker;
    Runner runner;
    Cgroup cgroup;

    /* The nice value of the runner's autogroup, the one that it should have, and when to try to set that. */
    int64_t nice, wanted_nice;
    Usec renice_at;

    /* These describe the process that was launched last. */
    bool busy;
    Words words;       /* as sent to the runner */
    RunnerReply reply; /* the latest */
    bool killed;       /* we killed the whole cgroup, including the runner */
    bool lost;         /* something else killed the runner */

    /* A cache of the account of the last batch's submitter. */
    BatchId batch;
    Usec looked_up;
    Identity identity;
    char *user_name;
    bool changes_user; /* it is not the daemon's own identity */
} Sandbox;

int sandbox_open(Sandbox *sandbox, WorkerThread *worker);
void sandbox_close(Sandbox *sandbox);

/* Looks up the identity that the next process will run as. For a `batch` other than 0, the answer is
 * cached for a short time. */
StartFailure sandbox_admit(Sandbox *sandbox, const Identity *owner, BatchId batch);

/* Call sandbox_admit() first. */
StartFailure sandbox_launch(Sandbox *sandbox, const Launch *launch);

void sandbox_signal(Sandbox *sandbox, int signal, SignalReach reach);

/* Returns the time at which sandbox_proceed() is due even if no descriptor is ready. */
Usec sandbox_prepare(const Sandbox *sandbox, struct pollfd fds[SANDBOX_FDS]);
SandboxEvent sandbox_proceed(Sandbox *sandbox, const struct pollfd fds[SANDBOX_FDS]);

/* Both fill in how the program ended. sandbox_conclude() is for when all its processes have ended: it adds
 * what the cgroup has measured, and makes the sandbox ready for the next launch. */
void sandbox_describe(const Sandbox *sandbox, Outcome *outcome);
void sandbox_conclude(Sandbox *sandbox, Outcome *outcome);

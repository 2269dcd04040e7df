/* Where a worker's processes run: below a runner, with the pool's limits and the right user.
 *
 * Both kinds of task start their processes through a sandbox, which replaces the runner when necessary. Only
 * the worker's thread uses it. */
#pragma once

#include "base/words.h"
#include "exec/launch.h"
#include "exec/runner.h"
#include "exec/worker.h"
#include "runner/report.h"

constexpr int SANDBOX_FDS = 1;

typedef enum SandboxEvent {
    SANDBOX_QUIET,
    SANDBOX_DECLINED,  /* the job that was to come next has not been started */
    SANDBOX_RUNNING,   /* there is a new report */
    SANDBOX_LINGERING, /* the program has ended, and some of its descendants have not */
    SANDBOX_ENDED,
} SandboxEvent;

typedef struct Sandbox {
    WorkerThread *worker;
    RunnerRequestKind serve;
    Runner runner;
    bool runner_is_adopted; /* it may be of an earlier version, so it is given no further job */

    /* A runner that was killed. Its socket's file stays until the outcome of its job has been stored. */
    pid_t killed_runner;

    /* The nice value of the runner's autogroup, the one that it should have, and when to try to set that. */
    int64_t nice, wanted_nice;
    Usec renice_at;

    /* These describe the process that was launched last. */
    bool busy;
    RunnerReport report; /* the latest */
    bool lost;           /* something killed the runner */

    /* A cache of the account of the last batch's submitter. */
    BatchId batch;
    Usec looked_up;
    Identity identity;
    char *user_name;
    bool changes_user; /* it is not the daemon's own identity */
} Sandbox;

/* Starts a runner, unless the worker was started with one that it is to adopt. */
int sandbox_open(Sandbox *sandbox, WorkerThread *worker, RunnerRequestKind serve);
void sandbox_close(Sandbox *sandbox);

/* Looks up the identity that the next process will run as. For a `batch` other than 0, the answer is
 * cached for a short time. */
StartFailure sandbox_admit(Sandbox *sandbox, const Identity *owner, BatchId batch);

/* Call sandbox_admit() first, and pass on its answer or any other failure so far. Returns false if the
 * process has ended at once, with its outcome in `report`. */
bool sandbox_launch(Sandbox *sandbox, const Launch *launch, StartFailure failure);

/* The same for a job that is to start when the current one has ended. Returns false if the runner has not got
 * it. */
bool sandbox_launch_next(Sandbox *sandbox, const Launch *launch);

/* Says that such a job is the current one now. */
void sandbox_move_up(Sandbox *sandbox);

/* Takes over the job of the adopted runner, in place of a launch. */
void sandbox_adopt(Sandbox *sandbox, uint32_t quota);

/* Gives the report the outcome of a job whose runner was killed. */
void sandbox_describe_loss(Sandbox *sandbox);

void sandbox_signal(const Sandbox *sandbox, Signal signal);

/* Returns the time at which sandbox_proceed() is due even if no descriptor is ready. */
Usec sandbox_prepare(const Sandbox *sandbox, struct pollfd fds[SANDBOX_FDS]);
SandboxEvent sandbox_proceed(Sandbox *sandbox, const struct pollfd fds[SANDBOX_FDS]);

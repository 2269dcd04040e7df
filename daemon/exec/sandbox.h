/* A worker's runner in its cgroup: where its processes start, under their limits and as their user. */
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

    /* Of what was launched last. */
    bool busy;
    Words words;       /* as sent to the runner */
    RunnerReply reply; /* the latest */
    bool killed;       /* the runner was killed along with it */
    bool lost;         /* the runner was killed by another */

    /* The last batch's submitter, as its account stood a moment ago. */
    BatchId batch;
    Usec looked_up;
    Identity identity;
    char *user_name;
    bool changes_user; /* it is not the daemon's own identity */
} Sandbox;

int sandbox_open(Sandbox *sandbox, WorkerThread *worker);
void sandbox_close(Sandbox *sandbox);

/* Looks up whom the next process runs as. For a `batch` other than 0, the answer is reused for a moment. */
StartFailure sandbox_admit(Sandbox *sandbox, const Identity *owner, BatchId batch);

/* After sandbox_admit(). */
StartFailure sandbox_launch(Sandbox *sandbox, const Launch *launch);

void sandbox_signal(Sandbox *sandbox, int signal, SignalReach reach);

/* Returns the time at which sandbox_proceed() is due even if no descriptor is ready. */
Usec sandbox_prepare(const Sandbox *sandbox, struct pollfd fds[SANDBOX_FDS]);
SandboxEvent sandbox_proceed(Sandbox *sandbox, const struct pollfd fds[SANDBOX_FDS]);

/* How the program has ended. The second is for when all has, and adds what the cgroup knows. */
void sandbox_describe(const Sandbox *sandbox, Outcome *outcome);
void sandbox_conclude(Sandbox *sandbox, Outcome *outcome);

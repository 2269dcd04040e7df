/* Keeps a worker's runner alive and in a suitable cgroup, and turns its replies into events. */
#include "exec/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/process.h"
#include "exec/exit_reason.h"
#include "exec/launch.h"
#include "exec/strays.h"

enum {
    RUNNER_SLOT,
    FORK_LIMIT_SLOT,
};

/* Looking up an account can take as long as a short job, so the answer is reused for this long. */
static const Usec LOOKUP_CACHE_TIME = 250 * MSEC;

/* The kernel allows only one unprivileged change to an autogroup's nice value in this interval, across the
 * whole machine. */
static const Usec RENICE_INTERVAL = 100 * MSEC;

static void stop_runner(Sandbox *sandbox) {
    runner_stop(&sandbox->runner);
    sandbox->worker->runner = 0;
    sandbox->cgroup.spent = true;
    sandbox->nice = UNLIMITED;
}

static int start_runner(Sandbox *sandbox) {
    stop_runner(sandbox);
    int r = runner_start(&sandbox->runner, sandbox->worker->context);
    sandbox->worker->runner = sandbox->runner.pid;
    return r;
}

int sandbox_open(Sandbox *sandbox, WorkerThread *worker) {
    *sandbox = (Sandbox){.worker = worker};
    return start_runner(sandbox);
}

void sandbox_close(Sandbox *sandbox) {
    stop_runner(sandbox);
    cgroup_destroy(&sandbox->cgroup);
    ARRAY_FREE(&sandbox->identity.groups);
    words_free(&sandbox->words);
    free(sandbox->user_name);
}

StartFailure sandbox_admit(Sandbox *sandbox, const Identity *owner, BatchId batch) {
    Usec now = monotonic_now();

    if (geteuid() != 0)
        return (StartFailure){owner->uid == geteuid() ? STEP_NONE : STEP_IDENTITY, EPERM};
    if (sandbox->batch && sandbox->batch == batch && now - sandbox->looked_up < LOOKUP_CACHE_TIME)
        return (StartFailure){STEP_NONE};
    if (!sandbox->user_name || sandbox->identity.uid != owner->uid) {
        free(sandbox->user_name);
        sandbox->user_name = account_name(owner->uid);
    }
    ARRAY_FREE(&sandbox->identity.groups);
    int r = identity_cut_to_account(owner, &sandbox->identity);
    bool known = r == 0 || r == -ENOENT; /* a uid without an account has no groups to keep */
    sandbox->batch = known ? batch : 0;
    sandbox->looked_up = now;
    sandbox->changes_user = !identity_is_own(&sandbox->identity);
    return (StartFailure){known ? STEP_NONE : STEP_IDENTITY, -r};
}

static int enter_cgroup(Sandbox *sandbox, JobLimits limits) {
    int tree = sandbox->worker->context->cgroup_tree;
    Cgroup fresh = {0};

    if (tree < 0 || cgroup_suits(&sandbox->cgroup, limits))
        return 0;
    int r = cgroup_create(&fresh, tree, sandbox->worker->name, limits);
    if (r == 0)
        r = runner_move(&sandbox->runner, fresh.directory);
    sandbox->worker->runner = sandbox->runner.pid;
    sandbox->nice = UNLIMITED;
    cgroup_destroy(r == 0 ? &sandbox->cgroup : &fresh);
    if (r == 0)
        sandbox->cgroup = fresh;
    return r;
}

static bool needs_renice(const Sandbox *sandbox) {
    return sandbox->nice != sandbox->wanted_nice;
}

/* Outside a cgroup, the kernel may divide the CPU between sessions (autogroups) first, and each runner
 * leads a session. So the session needs the nice value too. If the kernel says to try later, the job runs
 * meanwhile with only its own nice value. */
static void renice_session(Sandbox *sandbox) {
    if (!needs_renice(sandbox) || monotonic_now() < sandbox->renice_at)
        return;
    AUTO_CLOSE int runner = process_open(sandbox->runner.pid);
    int nice = sandbox->wanted_nice == UNLIMITED ? 0 : (int)sandbox->wanted_nice;
    if (write_setting_at(runner, "autogroup", "%d", nice) == -EAGAIN)
        sandbox->renice_at = monotonic_now() + RENICE_INTERVAL;
    else
        sandbox->nice = sandbox->wanted_nice;
}

static StartFailure launch_once(Sandbox *sandbox, RunnerRequest request, const FdList *streams,
                                JobLimits limits) {
    int r = sandbox->runner.pid ? 0 : start_runner(sandbox);

    if (r < 0)
        return (StartFailure){STEP_CLONE, -r};
    r = enter_cgroup(sandbox, limits);
    if (r < 0)
        return (StartFailure){STEP_CGROUP, -r};
    sandbox->wanted_nice = limits.nice;
    renice_session(sandbox);
    r = runner_launch(&sandbox->runner, request, &sandbox->words, &sandbox->identity.groups, streams);
    return (StartFailure){r < 0 ? STEP_CLONE : STEP_NONE, -r};
}

StartFailure sandbox_launch(Sandbox *sandbox, const Launch *launch) {
    const FdList *streams = &launch->streams;
    JobLimits limits = launch->limits;
    AUTO_WORDS Words ours = {0};

    words_printf(&ours, "WPD_POOL=%s", sandbox->worker->pool);
    words_printf(&ours, "WPD_SOCKET=%s", sandbox->worker->context->socket_path);
    words_add_all(&ours, launch->variables);
    RunnerRequest request = launch_request(&sandbox->words, launch, &ours);
    sandbox->busy = true;
    request.changes_user = sandbox->changes_user;
    request.uid = sandbox->identity.uid;
    request.gid = sandbox->identity.gid;
    request.changes_nice = limits.nice != UNLIMITED;
    request.nice = request.changes_nice ? (int)limits.nice : 0;

    StartFailure failure = launch_once(sandbox, request, streams, limits);
    if (failure.step == STEP_NONE)
        return failure;
    /* The runner may have been killed while idle, so this tries once more with a new one. The old runner
     * never got the whole request, so nothing starts twice. */
    stop_runner(sandbox);
    return launch_once(sandbox, request, streams, limits);
}

void sandbox_signal(Sandbox *sandbox, int signal, SignalReach reach) {
    if (signal == SIGKILL && reach == REACH_ALL && cgroup_kill(&sandbox->cgroup)) {
        sandbox->killed = true;
        return;
    }
    kill(sandbox->runner.pid, SIGCONT); /* in case the job has stopped it */
    runner_send(&sandbox->runner,
                (RunnerRequest){.kind = reach == REACH_ALL ? REQUEST_SIGNAL_ALL : REQUEST_SIGNAL_GROUP,
                                .signal = signal});
}

Usec sandbox_prepare(const Sandbox *sandbox, struct pollfd fds[SANDBOX_FDS]) {
    if (sandbox->runner.pid)
        fds[RUNNER_SLOT].fd = sandbox->runner.socket;
    if (sandbox->busy)
        fds[FORK_LIMIT_SLOT] = (struct pollfd){cgroup_fork_limit_fd(&sandbox->cgroup), POLLPRI, 0};
    return sandbox->busy && needs_renice(sandbox) ? sandbox->renice_at : NEVER;
}

/* Cleans up after a runner that has died. Returns when all its descendants have died too. */
static SandboxEvent lose_runner(Sandbox *sandbox) {
    cgroup_kill(&sandbox->cgroup);
    stop_runner(sandbox);
    kill_adopted();
    if (!sandbox->busy)
        return SANDBOX_QUIET;
    if (sandbox->reply.kind != REPLY_LINGERING) {
        sandbox->reply = (RunnerReply){.wait_status = SIGKILL, .signalled = sandbox->killed};
        sandbox->lost = !sandbox->killed;
    }
    return SANDBOX_ENDED;
}

SandboxEvent sandbox_proceed(Sandbox *sandbox, const struct pollfd fds[SANDBOX_FDS]) {
    RunnerReply reply;

    if (sandbox->busy)
        renice_session(sandbox);
    if (fds[FORK_LIMIT_SLOT].revents && cgroup_refused_a_task(&sandbox->cgroup))
        sandbox_signal(sandbox, SIGKILL, REACH_ALL);
    if (!fds[RUNNER_SLOT].revents)
        return SANDBOX_QUIET;
    if (runner_read_reply(&sandbox->runner, &reply) < 0 || !sandbox->busy)
        return lose_runner(sandbox);
    sandbox->reply = reply;
    return reply.kind == REPLY_STARTED     ? SANDBOX_STARTED
           : reply.kind == REPLY_LINGERING ? SANDBOX_LINGERING
                                           : SANDBOX_ENDED;
}

void sandbox_describe(const Sandbox *sandbox, Outcome *outcome) {
    if (!sandbox->lost) {
        describe_ending(outcome, &sandbox->reply, &sandbox->words);
        return;
    }
    outcome->state = JOB_FAILED;
    outcome->reason = xstrdup("the process that watched over it (" RUNNER_PROGRAM ") was killed");
}

void sandbox_conclude(Sandbox *sandbox, Outcome *outcome) {
    sandbox_describe(sandbox, outcome);
    cgroup_account(&sandbox->cgroup, outcome);
    words_free(&sandbox->words);
    sandbox->busy = sandbox->killed = sandbox->lost = false;
}

/* Keeps a worker's runner alive, and turns its reports into events. */
#include "exec/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/process.h"
#include "base/runners.h"
#include "exec/launch.h"
#include "exec/strays.h"
#include "runner/cgroup.h"
#include "runner/exit_reason.h"

/* Looking up an account can take as long as a short job, so the answer is reused for this long. */
constexpr Usec LOOKUP_CACHE_TIME = 250 * MSEC;

/* The kernel allows only one unprivileged change to an autogroup's nice value in this interval, across the
 * whole machine. */
constexpr Usec RENICE_INTERVAL = 100 * MSEC;

static void stop_runner(Sandbox *sandbox) {
    pid_t pid = sandbox->runner.pid;

    runner_stop(&sandbox->runner);
    if (TAKE(sandbox->runner_is_adopted))
        strays_forget_runner(pid);
    sandbox->worker->runner = 0;
    sandbox->nice = UNLIMITED;
}

/* For when the last outcome has been stored. */
static void release_runner(Sandbox *sandbox) {
    pid_t pid = sandbox->runner.pid ? sandbox->runner.pid : TAKE(sandbox->killed_runner);
    AUTO_FREE char *socket = runner_socket_path(sandbox->worker->context->store, pid);

    stop_runner(sandbox);
    if (pid)
        unlink(socket);
}

static int start_runner(Sandbox *sandbox) {
    release_runner(sandbox);
    int r = runner_start(&sandbox->runner, sandbox->worker->context, sandbox->worker->name, sandbox->serve);
    sandbox->worker->runner = sandbox->runner.pid;
    return r;
}

int sandbox_open(Sandbox *sandbox, WorkerThread *worker, RunnerRequestKind serve) {
    *sandbox = (Sandbox){worker, serve, worker->spec.adopted, .runner_is_adopted = worker->spec.adopted.pid};
    return sandbox->runner_is_adopted ? 0 : start_runner(sandbox);
}

void sandbox_close(Sandbox *sandbox) {
    release_runner(sandbox);
    ARRAY_FREE(&sandbox->identity.groups);
    runner_report_free(&sandbox->report);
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

static int launch_once(Sandbox *sandbox, StartRequest request, const StartParts *parts, bool renews_runner) {
    int r = renews_runner ? start_runner(sandbox) : 0;

    if (r < 0)
        return r;
    sandbox->wanted_nice = request.kernel_limits.nice;
    renice_session(sandbox);
    return runner_launch(&sandbox->runner, request, parts);
}

static StartRequest make_request(const Sandbox *sandbox, const Launch *launch, Words *words) {
    AUTO_WORDS Words ours = {};

    words_printf(&ours, "WPD_POOL=%s", sandbox->worker->pool);
    words_printf(&ours, "WPD_SOCKET=%s", sandbox->worker->context->socket_path);
    words_add_all(&ours, launch->variables);

    StartRequest request = launch_request(words, launch, &ours);
    request.changes_user = sandbox->changes_user;
    request.uid = sandbox->changes_user ? sandbox->identity.uid : geteuid();
    request.gid = sandbox->identity.gid;
    return request;
}

static StartParts start_parts(const Sandbox *sandbox, const Launch *launch, const Words *words,
                              RunnerRequestKind kind) {
    return (StartParts){&sandbox->identity.groups, words,         &launch->memo,
                        &launch->descriptors,      launch->quota, kind};
}

bool sandbox_launch_next(Sandbox *sandbox, const Launch *launch) {
    AUTO_WORDS Words words = {};
    StartParts parts = start_parts(sandbox, launch, &words, REQUEST_START_NEXT);

    return sandbox->runner.pid &&
           launch_once(sandbox, make_request(sandbox, launch, &words), &parts, false) == 0;
}

void sandbox_move_up(Sandbox *sandbox) {
    runner_report_free(&sandbox->report);
    sandbox->busy = true;
}

bool sandbox_launch(Sandbox *sandbox, const Launch *launch, StartFailure failure) {
    AUTO_WORDS Words words = {};
    StartParts parts = start_parts(sandbox, launch, &words, REQUEST_START);
    StartRequest request = make_request(sandbox, launch, &words);

    runner_report_free(&sandbox->report);
    sandbox->lost = false;

    /* The runner may have been killed while idle, so this tries once more with a new one. The old runner
     * never got the whole request, so nothing starts twice. */
    if (failure.step == STEP_NONE &&
        launch_once(sandbox, request, &parts, !sandbox->runner.pid || sandbox->runner_is_adopted) < 0) {
        int r = launch_once(sandbox, request, &parts, true);
        failure = (StartFailure){r < 0 ? STEP_CLONE : STEP_NONE, -r};
    }
    sandbox->busy = failure.step == STEP_NONE;
    sandbox->report.unstarted = !sandbox->busy;
    if (!sandbox->busy)
        describe_failed_start(&sandbox->report.outcome, failure, &words);
    return sandbox->busy;
}

/* If the runner has died meanwhile, the next read notices that. */
void sandbox_adopt(Sandbox *sandbox, uint32_t quota) {
    sandbox->busy = true;
    runner_send(&sandbox->runner, (RunnerRequest){REQUEST_ADOPT, .quota = quota},
                &(FdList){{sandbox->worker->context->quota_table}, 1});
}

void sandbox_signal(const Sandbox *sandbox, Signal signal) {
    RunnerRequest request = {signal.kind == SIGNAL_GROUP    ? REQUEST_SIGNAL_GROUP
                             : signal.kind == SIGNAL_UPDATE ? REQUEST_UPDATE
                             : signal.number == SIGKILL     ? REQUEST_KILL
                                                            : REQUEST_TERMINATE,
                             signal.number, signal.stop_reason, .timeout = signal.timeout};

    if (sandbox->runner.pid && runner_send(&sandbox->runner, request, nullptr) == 0)
        kill(sandbox->runner.pid, SIGCONT); /* in case the job has stopped it */
}

Usec sandbox_prepare(const Sandbox *sandbox, struct pollfd fds[SANDBOX_FDS]) {
    if (sandbox->runner.pid)
        fds[0].fd = sandbox->runner.socket;
    return sandbox->busy && needs_renice(sandbox) ? sandbox->renice_at : NEVER;
}

void sandbox_describe_loss(Sandbox *sandbox) {
    RunnerReport *report = &sandbox->report;

    report->signalled = true;
    report->stop_reason = STOP_NONE;
    report->outcome =
        (Outcome){JOB_FAILED, NO_EXIT_CODE,
                  .reason = xstrdup("the process that watched over it (" RUNNER_PROGRAM ") was killed")};
}

/* Cleans up after a runner that has died. Returns when all its descendants have died too. */
static SandboxEvent lose_runner(Sandbox *sandbox) {
    const WorkerContext *context = sandbox->worker->context;
    AUTO_IDSET IdSet job = {};

    sandbox->killed_runner = sandbox->runner.pid;
    if (sandbox->runner_is_adopted && sandbox->busy)
        idset_add(&job, sandbox->worker->spec.adopted_job);
    cgroups_remove_of(context->cgroup_tree, sandbox->killed_runner);
    stop_runner(sandbox);
    kill_reparented();
    if (job.size > 0)
        kill_strays(context->socket_path, &job, false);
    if (!TAKE(sandbox->busy))
        return SANDBOX_QUIET;
    sandbox->lost = true;
    if (sandbox->report.stage != RUNNER_LINGERING)
        sandbox_describe_loss(sandbox);
    return SANDBOX_ENDED;
}

SandboxEvent sandbox_proceed(Sandbox *sandbox, const struct pollfd fds[SANDBOX_FDS]) {
    RunnerReport report = {};
    RunnerStage before = sandbox->report.stage;

    if (sandbox->busy)
        renice_session(sandbox);
    if (!fds[0].revents)
        return SANDBOX_QUIET;
    if (runner_report_receive(sandbox->runner.socket, &report) < 0)
        return lose_runner(sandbox);
    if (report.stage == RUNNER_DECLINED)
        return SANDBOX_DECLINED;
    runner_report_free(&sandbox->report);
    sandbox->report = report;
    sandbox->busy = report.stage < RUNNER_FINISHED;
    return !sandbox->busy                                               ? SANDBOX_ENDED
           : report.stage == RUNNER_LINGERING && before != report.stage ? SANDBOX_LINGERING
                                                                        : SANDBOX_RUNNING;
}

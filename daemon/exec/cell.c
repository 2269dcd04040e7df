#include "exec/cell.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/process.h"
#include "exec/exit_reason.h"
#include "exec/order.h"
#include "exec/strays.h"

enum {
    RUNNER_SLOT,
    ALARM_SLOT,
};

/* A look-up can cost as much as a short job. */
static const Usec LOOKUP_KEPT = 250 * MSEC;

/* The kernel takes one unprivileged change of an autogroup in this time, across the whole machine. */
static const Usec RENICE_INTERVAL = 100 * MSEC;

static void stop_runner(Cell *cell) {
    runner_stop(&cell->runner);
    cell->worker->runner = 0;
    cell->cgroup.spent = true;
    cell->nice = UNLIMITED;
}

static int start_runner(Cell *cell) {
    stop_runner(cell);
    int r = runner_start(&cell->runner, cell->worker->site);
    cell->worker->runner = cell->runner.pid;
    return r;
}

int cell_open(Cell *cell, WorkerThread *worker) {
    *cell = (Cell){.worker = worker};
    return start_runner(cell);
}

void cell_close(Cell *cell) {
    stop_runner(cell);
    cgroup_destroy(&cell->cgroup);
    buffer_free(&cell->identity.groups);
    buffer_free(&cell->words);
    free(cell->user_name);
}

StartFailure cell_admit(Cell *cell, const Batch *batch) {
    Usec now = monotonic_now();

    if (geteuid() != 0)
        return (StartFailure){batch->owner.uid == geteuid() ? STEP_NONE : STEP_IDENTITY, EPERM};
    if (cell->batch && cell->batch == batch->id && now - cell->looked_up < LOOKUP_KEPT)
        return (StartFailure){STEP_NONE};
    if (!cell->user_name || cell->identity.uid != batch->owner.uid) {
        free(cell->user_name);
        cell->user_name = account_name(batch->owner.uid);
    }
    buffer_free(&cell->identity.groups);
    int r = identity_cut_to_account(&batch->owner, &cell->identity);
    bool known = r == 0 || r == -ENOENT; /* a number without an account has no groups to keep */
    cell->batch = known ? batch->id : 0;
    cell->looked_up = now;
    cell->changes_user = !identity_is_own(&cell->identity);
    return (StartFailure){known ? STEP_NONE : STEP_IDENTITY, -r};
}

static int enter_cgroup(Cell *cell, JobLimits limits) {
    int tree = cell->worker->site->cgroup_tree;
    Cgroup fresh = {0};

    if (tree < 0 || cgroup_suits(&cell->cgroup, limits))
        return 0;
    int r = cgroup_create(&fresh, tree, cell->worker->name, limits);
    if (r == 0)
        r = runner_move(&cell->runner, fresh.directory);
    cell->worker->runner = cell->runner.pid;
    cell->nice = UNLIMITED;
    cgroup_destroy(r == 0 ? &cell->cgroup : &fresh);
    if (r == 0)
        cell->cgroup = fresh;
    return r;
}

static bool needs_renice(const Cell *cell) {
    return cell->nice != cell->wanted_nice;
}

/* Outside a cgroup the kernel may share the CPU between sessions first, and a runner leads one. If the kernel
 * asks to try later, the job runs meanwhile with only its own nice value. */
static void renice_session(Cell *cell) {
    if (!needs_renice(cell) || monotonic_now() < cell->renice_at)
        return;
    AUTO_CLOSE int runner = process_open(cell->runner.pid);
    int nice = cell->wanted_nice == UNLIMITED ? 0 : (int)cell->wanted_nice;
    if (write_setting_at(runner, "autogroup", "%d", nice) == -EAGAIN)
        cell->renice_at = monotonic_now() + RENICE_INTERVAL;
    else
        cell->nice = cell->wanted_nice;
}

static StartFailure launch_once(Cell *cell, Order order, const FdList *streams, JobLimits limits) {
    int r = cell->runner.pid ? 0 : start_runner(cell);

    if (r < 0)
        return (StartFailure){STEP_CLONE, -r};
    r = enter_cgroup(cell, limits);
    if (r < 0)
        return (StartFailure){STEP_CGROUP, -r};
    cell->wanted_nice = limits.nice;
    renice_session(cell);
    r = runner_launch(&cell->runner, order, &cell->words, &cell->identity.groups, streams);
    return (StartFailure){r < 0 ? STEP_CLONE : STEP_NONE, -r};
}

StartFailure cell_launch(Cell *cell, const Launch *launch) {
    const FdList *streams = &launch->streams;
    JobLimits limits = launch->limits;
    AUTO_BUFFER Buffer ours = {0};

    buffer_printf(&ours, "WPD_POOL=%s%cWPD_SOCKET=%s%c", launch->batch->pool, 0,
                  cell->worker->site->socket_path, 0);
    buffer_add(&ours, launch->variables->data, launch->variables->size);
    Order order = order_compose(&cell->words, launch, &ours);
    cell->busy = true;
    order.announces_at_once = cell->worker->brief.program;
    order.changes_user = cell->changes_user;
    order.uid = cell->identity.uid;
    order.gid = cell->identity.gid;
    order.changes_nice = limits.nice != UNLIMITED;
    order.nice = order.changes_nice ? (int)limits.nice : 0;

    StartFailure failure = launch_once(cell, order, streams, limits);
    if (failure.step == STEP_NONE)
        return failure;
    /* The runner may have been killed while idle. It never had the whole order, so nothing starts twice. */
    stop_runner(cell);
    return launch_once(cell, order, streams, limits);
}

void cell_signal(Cell *cell, int signal, SignalReach reach) {
    if (signal == SIGKILL && reach == REACH_ALL && cgroup_kill(&cell->cgroup)) {
        cell->doomed = true;
        return;
    }
    kill(cell->runner.pid, SIGCONT); /* in case the job has stopped it */
    runner_order(&cell->runner, (Order){.kind = reach == REACH_ALL ? ORDER_SIGNAL_ALL : ORDER_SIGNAL_GROUP,
                                        .signal = signal});
}

Usec cell_prepare(const Cell *cell, struct pollfd fds[CELL_FDS]) {
    if (cell->runner.pid)
        fds[RUNNER_SLOT].fd = cell->runner.socket;
    if (cell->busy)
        fds[ALARM_SLOT] = (struct pollfd){cgroup_alarm(&cell->cgroup), POLLPRI, 0};
    return cell->busy && needs_renice(cell) ? cell->renice_at : NEVER;
}

/* Returns when all that was below the runner has died too. */
static CellEvent lose_runner(Cell *cell) {
    cgroup_kill(&cell->cgroup);
    stop_runner(cell);
    kill_adopted();
    if (!cell->busy)
        return CELL_QUIET;
    if (cell->news.kind != NEWS_LINGERING) {
        cell->news = (News){.wait_status = SIGKILL, .signalled = cell->doomed};
        cell->lost = !cell->doomed;
    }
    return CELL_ENDED;
}

CellEvent cell_proceed(Cell *cell, const struct pollfd fds[CELL_FDS]) {
    News news;

    if (cell->busy)
        renice_session(cell);
    if (fds[ALARM_SLOT].revents && cgroup_refused_a_task(&cell->cgroup))
        cell_signal(cell, SIGKILL, REACH_ALL);
    if (!fds[RUNNER_SLOT].revents)
        return CELL_QUIET;
    if (runner_read_news(&cell->runner, &news) < 0 || !cell->busy)
        return lose_runner(cell);
    cell->news = news;
    return news.kind == NEWS_STARTED     ? CELL_STARTED
           : news.kind == NEWS_LINGERING ? CELL_LINGERING
                                         : CELL_ENDED;
}

void cell_describe(const Cell *cell, Outcome *outcome) {
    if (!cell->lost) {
        describe_ending(outcome, &cell->news, &cell->words);
        return;
    }
    outcome->state = JOB_FAILED;
    outcome->reason = xstrdup("the process that watched over it (" RUNNER_PROGRAM ") was killed");
}

void cell_conclude(Cell *cell, Outcome *outcome) {
    cell_describe(cell, outcome);
    cgroup_account(&cell->cgroup, outcome);
    buffer_free(&cell->words);
    cell->busy = cell->doomed = cell->lost = false;
}

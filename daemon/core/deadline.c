#include "core/deadline.h"

#include <signal.h>

#include "core/scheduler.h"

/* Even SIGKILL takes a moment, however short kill_timeout is. */
static const Usec LEAK_PATIENCE_MIN = SECOND;

int worker_compare_deadlines(const TreeNode *a, const TreeNode *b) {
    const Worker *x = container_of(a, Worker, by_deadline), *y = container_of(b, Worker, by_deadline);

    return x->deadline != y->deadline ? COMPARE(x->deadline, y->deadline) : COMPARE(x->number, y->number);
}

void worker_set_deadline(Scheduler *scheduler, Worker *worker, Usec deadline) {
    if (deadline == worker->deadline)
        return;
    if (worker->deadline != NEVER)
        tree_remove(&scheduler->deadlines, &worker->by_deadline);
    worker->deadline = deadline;
    if (worker->deadline != NEVER)
        tree_insert(&scheduler->deadlines, &worker->by_deadline);
}

static void enter_step(Scheduler *scheduler, Worker *worker, KillStep step, Usec duration) {
    worker->kill_step = step;
    worker_set_deadline(scheduler, worker, usec_after(scheduler->now, duration));
}

static void send_signal(Scheduler *scheduler, Worker *worker, int signal) {
    Usec patience = worker->pool->limits.kill_timeout;

    if (signal == SIGKILL)
        enter_step(scheduler, worker, KILL_SENT_SIGKILL, MAX(patience, LEAK_PATIENCE_MIN));
    else
        enter_step(scheduler, worker, KILL_SENT_SIGTERM, patience);
    scheduler_emit(scheduler, (Action){ACTION_SIGNAL_WORKER, .worker = worker, .signal = signal});
}

void worker_begin_stop(Scheduler *scheduler, Worker *worker, Usec grace) {
    if (worker->kill_step != KILL_NOT_BEGUN)
        return;
    if (grace > 0)
        enter_step(scheduler, worker, KILL_AFTER_GRACE, grace);
    else
        send_signal(scheduler, worker, SIGTERM);
}

void worker_call_off_stop(Scheduler *scheduler, Worker *worker) {
    enter_step(scheduler, worker, KILL_NOT_BEGUN, NEVER);
}

static void expire(Scheduler *scheduler, Worker *worker) {
    if (worker->kill_step == KILL_SENT_SIGKILL) {
        worker_write_off(scheduler, worker, STOP_HANDLER_LOST);
    } else if (worker->kill_step != KILL_NOT_BEGUN) {
        send_signal(scheduler, worker, worker->kill_step == KILL_SENT_SIGTERM ? SIGKILL : SIGTERM);
    } else if (worker->phase == WORKER_STARTING) {
        worker->too_slow_to_start = true;
        scheduler_worker_broke(scheduler, worker);
    } else {
        attempt_expire(scheduler, worker_first_attempt(worker));
    }
}

Usec workers_expire(Scheduler *scheduler) {
    for (;;) {
        Worker *worker = container_of_or_null(tree_first(&scheduler->deadlines), Worker, by_deadline);
        if (!worker || worker->deadline > scheduler->now)
            return worker ? worker->deadline : NEVER;
        expire(scheduler, worker);
    }
}

/* Keeps deadlines in order of time, and asks for the signals of a stop. */
#include "core/deadline.h"

#include <signal.h>

#include "core/model.h"

/* Even SIGKILL takes a moment, however short kill_timeout is. */
constexpr Usec LEAK_TIMEOUT_MIN = SECOND;

static JobId job_of(const Deadline *deadline) {
    return deadline->attempt ? deadline->attempt->job->id : 0;
}

int deadline_compare(const TreeNode *a, const TreeNode *b) {
    const Deadline *x = container_of(a, Deadline, by_due), *y = container_of(b, Deadline, by_due);

    if (x->due != y->due)
        return COMPARE(x->due, y->due);
    return x->worker != y->worker ? COMPARE(x->worker->number, y->worker->number)
                                  : COMPARE(job_of(x), job_of(y));
}

void deadline_set(Scheduler *scheduler, Deadline *deadline, Usec due) {
    if (due == deadline->due)
        return;
    if (deadline->due != NEVER)
        tree_remove(&scheduler->deadlines, &deadline->by_due);
    deadline->due = due;
    if (due != NEVER)
        tree_insert(&scheduler->deadlines, &deadline->by_due);
}

Deadline *deadline_first(const Scheduler *scheduler) {
    return container_of_or_null(tree_first(&scheduler->deadlines), Deadline, by_due);
}

void deadline_escalate(Scheduler *scheduler, Deadline *deadline) {
    Usec timeout = deadline->worker->pool->limits.kill_timeout;
    bool kills = deadline->kill_step == KILL_SENT_SIGTERM;

    deadline->kill_step = kills ? KILL_SENT_SIGKILL : KILL_SENT_SIGTERM;
    deadline_set(scheduler, deadline,
                 usec_after(scheduler->now, kills ? MAX(timeout, LEAK_TIMEOUT_MIN) : timeout));
    scheduler_emit(scheduler,
                   (Action){ACTION_SIGNAL_WORKER, .worker = deadline->worker, .job = job_of(deadline),
                            .stop_reason = deadline->attempt ? deadline->attempt->stop_reason : STOP_NONE,
                            .signal = kills ? SIGKILL : SIGTERM});
}

void deadline_begin_stop(Scheduler *scheduler, Deadline *deadline, Usec grace) {
    if (deadline->kill_step != KILL_NOT_BEGUN)
        return;
    deadline->kill_step = KILL_AFTER_GRACE;
    if (grace > 0)
        deadline_set(scheduler, deadline, usec_after(scheduler->now, grace));
    else
        deadline_escalate(scheduler, deadline);
}

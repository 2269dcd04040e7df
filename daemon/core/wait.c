/* Keeps waits in a tree by the job that each is attached to, and moves them on as those jobs end. */
#include "core/wait.h"

#include "core/deadlock.h"
#include "core/nesting.h"

int wait_compare(const TreeNode *a, const TreeNode *b) {
    const Wait *x = container_of(a, Wait, by_job), *y = container_of(b, Wait, by_job);

    if (x->hangs_on != y->hangs_on)
        return COMPARE(x->hangs_on, y->hangs_on);
    return COMPARE((uintptr_t)x->jobs, (uintptr_t)y->jobs);
}

/* Attaches the wait to its first unfinished job from `from` on. If there is none, ends the wait and
 * returns false. */
static bool attach_to_next_job(Scheduler *scheduler, Wait *wait, JobId from) {
    const Job *job = scheduler_job_among(scheduler, wait->jobs, from);

    if (wait->hangs_on)
        tree_remove(&scheduler->waits, &wait->by_job);
    wait->hangs_on = job ? job->id : 0;
    if (job) {
        tree_insert(&scheduler->waits, &wait->by_job);
        return true;
    }
    nesting_end(scheduler, wait);
    if (wait->over)
        scheduler_emit(scheduler, (Action){ACTION_END_WAIT, .wait = wait});
    return false;
}

char *scheduler_begin_wait(Scheduler *scheduler, Wait *wait) {
    char *deadlock = attach_to_next_job(scheduler, wait, 1) ? nesting_begin(scheduler, wait) : nullptr;

    if (deadlock)
        scheduler_withdraw_wait(scheduler, wait);
    return deadlock;
}

/* The caller may free a wait that it has withdrawn, so no action may be left that names it. */
static void forget_actions(Scheduler *scheduler, const Wait *wait) {
    size_t kept = scheduler->actions_taken;

    for (size_t i = kept; i < scheduler->actions.count; i++) {
        Action action = scheduler->actions.items[i];
        if ((action.kind != ACTION_RENEW_WAIT && action.kind != ACTION_END_WAIT) || action.wait != wait)
            scheduler->actions.items[kept++] = action;
    }
    scheduler->actions.count = kept;
}

void scheduler_withdraw_wait(Scheduler *scheduler, Wait *wait) {
    if (wait->over || wait->renew)
        forget_actions(scheduler, wait);
    if (wait->hangs_on)
        tree_remove(&scheduler->waits, &wait->by_job);
    wait->hangs_on = 0;
    nesting_end(scheduler, wait);
}

void waits_withdraw_stuck(Scheduler *scheduler) {
    AUTO_IDSET IdSet stuck = deadlock_find_all(scheduler);

    FOR_EACH_ID(id, &stuck)
        LIST_FOR_EACH(Wait, wait, &scheduler_find_job(scheduler, id)->attempt->waits, in_parent)
            if (wait->renew && wait->reach.size > 0) {
                scheduler_withdraw_wait(scheduler, wait);
                scheduler_emit(scheduler, (Action){ACTION_RENEW_WAIT, .wait = wait});
            }
}

void waits_pass(Scheduler *scheduler, JobId ended) {
    const Wait probe = {.hangs_on = ended};

    for (Wait *wait;
         (wait = container_of_or_null(tree_from(&scheduler->waits, &probe.by_job), Wait, by_job)) &&
         wait->hangs_on == ended;)
        attach_to_next_job(scheduler, wait, ended + 1);
}

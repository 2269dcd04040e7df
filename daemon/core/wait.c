#include "core/wait.h"

#include "core/lend.h"

int wait_compare(const TreeNode *a, const TreeNode *b) {
    const Wait *x = OWNER(a, Wait, by_job), *y = OWNER(b, Wait, by_job);

    if (x->hangs_on != y->hangs_on)
        return COMPARE(x->hangs_on, y->hangs_on);
    return COMPARE((uintptr_t)x->jobs, (uintptr_t)y->jobs);
}

Job *wait_next_unstarted(const Scheduler *scheduler, const Wait *wait, const Job *after) {
    const IdSet *jobs = wait_reach(wait);
    JobId from = after ? job_id_after_peers(after) : jobs == wait->jobs ? wait->hangs_on : 1;
    Job *job = jobs ? scheduler_job_among(scheduler, jobs, from) : NULL;

    while (job && job->state == JOB_RUNNING)
        job = scheduler_job_among(scheduler, jobs, job->id + 1);
    return job;
}

Job *wait_next_queued(const Scheduler *scheduler, const Wait *wait, const Job *after) {
    Job *job = wait_next_unstarted(scheduler, wait, after);

    while (job && job->state != JOB_QUEUED)
        job = wait_next_unstarted(scheduler, wait, job);
    return job;
}

/* Returns whether there is a job to hang on. */
static bool hang(Scheduler *scheduler, Wait *wait, JobId from) {
    const Job *job = scheduler_job_among(scheduler, wait->jobs, from);

    if (wait->hangs_on)
        tree_remove(&scheduler->waits, &wait->by_job);
    wait->hangs_on = job ? job->id : 0;
    if (job) {
        tree_insert(&scheduler->waits, &wait->by_job);
        return true;
    }
    lend_end(scheduler, wait);
    if (wait->over)
        scheduler_emit(scheduler, (Action){ACTION_END_WAIT, .wait = wait});
    return false;
}

char *scheduler_begin_wait(Scheduler *scheduler, Wait *wait) {
    char *deadlock = hang(scheduler, wait, 1) ? lend_begin(scheduler, wait) : NULL;

    if (deadlock)
        scheduler_withdraw_wait(scheduler, wait);
    return deadlock;
}

void scheduler_withdraw_wait(Scheduler *scheduler, Wait *wait) {
    if (wait->hangs_on)
        tree_remove(&scheduler->waits, &wait->by_job);
    wait->hangs_on = 0;
    lend_end(scheduler, wait);
}

void waits_pass(Scheduler *scheduler, JobId ended) {
    const Wait probe = {.hangs_on = ended};

    for (Wait *wait; (wait = OWNER_OR_NULL(tree_from(&scheduler->waits, &probe.by_job), Wait, by_job)) &&
                     wait->hangs_on == ended;)
        hang(scheduler, wait, ended + 1);
}

#include "core/wait.h"

#include "core/scheduler.h"

int wait_compare(const TreeNode *a, const TreeNode *b) {
    const Wait *x = OWNER(a, Wait, by_job), *y = OWNER(b, Wait, by_job);

    if (x->hangs_on != y->hangs_on)
        return COMPARE(x->hangs_on, y->hangs_on);
    return COMPARE((uintptr_t)x->jobs, (uintptr_t)y->jobs);
}

Job *scheduler_job_among(const Scheduler *scheduler, const IdSet *jobs, JobId from) {
    for (JobId id = idset_from(jobs, from); id;) {
        Job *job = scheduler_job_from(scheduler, id);
        if (!job || idset_contains(jobs, job->id))
            return job;
        id = idset_from(jobs, job->id);
    }
    return NULL;
}

static void hang(Scheduler *scheduler, Wait *wait, JobId from) {
    const Job *job = scheduler_job_among(scheduler, wait->jobs, from);

    if (job) {
        wait->hangs_on = job->id;
        tree_insert(&scheduler->waits, &wait->by_job);
    } else {
        scheduler_emit(scheduler, (Action){ACTION_END_WAIT, .wait = wait});
    }
}

void scheduler_begin_wait(Scheduler *scheduler, Wait *wait) {
    hang(scheduler, wait, 1);
}

void scheduler_withdraw_wait(Scheduler *scheduler, Wait *wait) {
    if (wait->hangs_on)
        tree_remove(&scheduler->waits, &wait->by_job);
    wait->hangs_on = 0;
}

void waits_pass(Scheduler *scheduler, JobId ended) {
    const Wait probe = {.hangs_on = ended};

    for (;;) {
        Wait *wait = OWNER_OR_NULL(tree_from(&scheduler->waits, &probe.by_job), Wait, by_job);
        if (!wait || wait->hangs_on != ended)
            return;
        scheduler_withdraw_wait(scheduler, wait);
        hang(scheduler, wait, ended + 1);
    }
}

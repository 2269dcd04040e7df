#include "core/attempt.h"

#include <signal.h>

#include "core/scheduler.h"

/* Time enough for the likes of `cmd > >(tee log)` to write their last bytes. */
static const Usec LINGER_GRACE = 100 * MSEC;

int attempt_compare_deadlines(const TreeNode *a, const TreeNode *b) {
    const Attempt *x = OWNER(a, Attempt, by_deadline), *y = OWNER(b, Attempt, by_deadline);

    return x->deadline != y->deadline ? COMPARE(x->deadline, y->deadline) : COMPARE(x->job->id, y->job->id);
}

static void enter_stage(Scheduler *scheduler, Attempt *attempt, AttemptStage stage, Usec duration) {
    if (attempt->deadline != NEVER)
        tree_remove(&scheduler->deadlines, &attempt->by_deadline);
    attempt->stage = stage;
    attempt->deadline = usec_after(scheduler->now, duration);
    if (attempt->deadline != NEVER)
        tree_insert(&scheduler->deadlines, &attempt->by_deadline);
}

void attempt_create(Scheduler *scheduler, Job *job, Worker *worker) {
    Attempt *attempt = NEW(Attempt);

    *attempt = (Attempt){.job = job, .worker = worker, .stage = ATTEMPT_RESERVED, .deadline = NEVER};
    queue_remove(job);
    job->state = JOB_RUNNING;
    job->attempt = attempt;
    job->lane->share->running++;
    worker->pool->running++;
    list_append(&worker->attempts, &attempt->in_worker);
    if (worker->phase == WORKER_READY)
        attempt_begin(scheduler, attempt);
}

void attempt_begin(Scheduler *scheduler, Attempt *attempt) {
    enter_stage(scheduler, attempt, ATTEMPT_RUNNING, NEVER);
    scheduler_emit(scheduler, (Action){ACTION_START_JOB, .attempt = attempt});
}

static Job *attempt_free(Scheduler *scheduler, Attempt *attempt) {
    Job *job = attempt->job;
    Worker *worker = attempt->worker;

    enter_stage(scheduler, attempt, attempt->stage, NEVER);
    job->lane->share->running--;
    worker->pool->running--;
    list_remove(&worker->attempts, &attempt->in_worker);
    if (worker->attempts.size == 0)
        pool_return_worker(scheduler, worker);
    free(attempt);
    return job;
}

void attempt_take_back(Scheduler *scheduler, Attempt *attempt) {
    queue_add(attempt_free(scheduler, attempt));
}

void scheduler_attempt_ended(Scheduler *scheduler, Attempt *attempt, JobState state) {
    bool stored = attempt->verdict != VERDICT_NOT_STORED;

    scheduler_forget_job(scheduler, attempt_free(scheduler, attempt), state, stored);
}

static void escalate(Scheduler *scheduler, Attempt *attempt) {
    bool warned = attempt->stage == ATTEMPT_TERMINATED;

    enter_stage(scheduler, attempt, warned ? ATTEMPT_KILLED : ATTEMPT_TERMINATED,
                warned ? NEVER : attempt->worker->pool->settings.kill_timeout);
    scheduler_emit(scheduler,
                   (Action){ACTION_SIGNAL_JOB, .attempt = attempt, .signal = warned ? SIGKILL : SIGTERM});
}

/* A command that has ended by itself keeps its own outcome, and the first verdict stands. */
void attempt_stop(Scheduler *scheduler, Attempt *attempt, Verdict verdict) {
    if (attempt->stage != ATTEMPT_RUNNING)
        return;
    attempt->verdict = verdict;
    escalate(scheduler, attempt);
}

void scheduler_attempt_lingers(Scheduler *scheduler, Attempt *attempt) {
    if (attempt->stage == ATTEMPT_RUNNING)
        enter_stage(scheduler, attempt, ATTEMPT_LINGERING, LINGER_GRACE);
}

Usec attempts_expire(Scheduler *scheduler) {
    for (;;) {
        Attempt *attempt = OWNER_OR_NULL(tree_first(&scheduler->deadlines), Attempt, by_deadline);
        if (!attempt || attempt->deadline > scheduler->now)
            return attempt ? attempt->deadline : NEVER;
        escalate(scheduler, attempt);
    }
}

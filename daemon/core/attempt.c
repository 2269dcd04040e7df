#include "core/attempt.h"

#include <signal.h>

#include "core/lend.h"

/* Time enough for the likes of `cmd > >(tee log)` to write their last bytes. */
static const Usec LINGER_GRACE = 100 * MSEC;

/* Even SIGKILL takes a moment, however short kill_timeout is. */
static const Usec LEAK_PATIENCE_MIN = SECOND;

static const Usec ACTIVITY_INTERVAL_MIN = 20 * MSEC, ACTIVITY_INTERVAL_MAX = 30 * SECOND;

Usec activity_interval(Usec stall_timeout) {
    return MAX(MIN(stall_timeout / 8, ACTIVITY_INTERVAL_MAX), ACTIVITY_INTERVAL_MIN);
}

int attempt_compare_deadlines(const TreeNode *a, const TreeNode *b) {
    const Attempt *x = OWNER(a, Attempt, by_deadline), *y = OWNER(b, Attempt, by_deadline);

    return x->deadline != y->deadline ? COMPARE(x->deadline, y->deadline) : COMPARE(x->job->id, y->job->id);
}

static void set_deadline(Scheduler *scheduler, Attempt *attempt, Usec deadline) {
    if (attempt->deadline != NEVER)
        tree_remove(&scheduler->deadlines, &attempt->by_deadline);
    attempt->deadline = deadline;
    if (attempt->deadline != NEVER)
        tree_insert(&scheduler->deadlines, &attempt->by_deadline);
}

static void enter_stage(Scheduler *scheduler, Attempt *attempt, AttemptStage stage, Usec duration) {
    attempt->stage = stage;
    set_deadline(scheduler, attempt, usec_after(scheduler->now, duration));
}

void attempt_create(Scheduler *scheduler, Job *job, Attempt *host) {
    Worker *worker = pool_take_worker(scheduler, job_pool(job));
    Attempt *attempt = NEW(Attempt);

    *attempt = (Attempt){.job = job, .worker = worker, .stage = ATTEMPT_RESERVED, .deadline = NEVER};
    queue_remove(job);
    job->state = JOB_RUNNING;
    job->attempt = attempt;
    job->lane->share->running++;
    job->lane->share->last_start = ++scheduler->starts;
    worker->pool->running++;
    list_append(&worker->attempts, &attempt->in_worker);
    grants_take(scheduler, job->lane, &worker->grants);
    if (host)
        lend_place(host, attempt);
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

    set_deadline(scheduler, attempt, NEVER);
    lend_forget(scheduler, attempt);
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

static void send_signal(Scheduler *scheduler, Attempt *attempt, int signal) {
    Usec patience = attempt->worker->pool->limits.kill_timeout;

    if (signal == SIGKILL)
        enter_stage(scheduler, attempt, ATTEMPT_KILLED, MAX(patience, LEAK_PATIENCE_MIN));
    else
        enter_stage(scheduler, attempt, ATTEMPT_TERMINATED, patience);
    scheduler_emit(scheduler, (Action){ACTION_SIGNAL_JOB, .attempt = attempt, .signal = signal});
}

/* A command that has ended by itself keeps its own outcome, and the first verdict stands. */
void attempt_stop(Scheduler *scheduler, Attempt *attempt, Verdict verdict) {
    if (attempt->stage != ATTEMPT_RUNNING)
        return;
    attempt->verdict = verdict;
    send_signal(scheduler, attempt, SIGTERM);
}

void attempt_abandon(Scheduler *scheduler, Attempt *attempt, Verdict verdict) {
    if (attempt->stage == ATTEMPT_RUNNING)
        attempt->verdict = verdict;
    enter_stage(scheduler, attempt, ATTEMPT_ABANDONED, NEVER);
    scheduler_emit(scheduler, (Action){ACTION_ABANDON_JOB, .attempt = attempt});
}

void scheduler_attempt_launched(Scheduler *scheduler, Attempt *attempt, Usec own_timeout) {
    const PoolLimits *limits = &attempt->worker->pool->limits;

    attempt->timeout_at = usec_after(scheduler->now, MIN(own_timeout, limits->job_timeout));
    attempt->stall_timeout = limits->stall_timeout;
    scheduler_attempt_was_active(scheduler, attempt, scheduler->now);
}

void scheduler_attempt_was_active(Scheduler *scheduler, Attempt *attempt, Usec time) {
    if (attempt->stage != ATTEMPT_RUNNING)
        return;
    /* Activity is seen only at the next look, and the look may come a little late. */
    time = attempt->waits.size > 0 ? scheduler->now : MAX(time, attempt->waited_at);
    Usec stalled_at =
        usec_after(time + 2 * activity_interval(attempt->stall_timeout), attempt->stall_timeout);
    if (stalled_at <= scheduler->now)
        attempt_stop(scheduler, attempt, VERDICT_STALLED);
    else
        set_deadline(scheduler, attempt, MIN(stalled_at, attempt->timeout_at));
}

void scheduler_attempt_lingers(Scheduler *scheduler, Attempt *attempt) {
    if (attempt->stage == ATTEMPT_RUNNING)
        enter_stage(scheduler, attempt, ATTEMPT_LINGERING, LINGER_GRACE);
}

static void expire(Scheduler *scheduler, Attempt *attempt) {
    if (attempt->stage == ATTEMPT_KILLED) {
        worker_write_off(scheduler, attempt->worker, VERDICT_WORKER_LOST);
    } else if (attempt->stage != ATTEMPT_RUNNING) {
        send_signal(scheduler, attempt, attempt->stage == ATTEMPT_TERMINATED ? SIGKILL : SIGTERM);
    } else if (attempt->timeout_at <= scheduler->now) {
        attempt_stop(scheduler, attempt, VERDICT_TIMEOUT);
    } else {
        set_deadline(scheduler, attempt, attempt->timeout_at);
        scheduler_emit(scheduler, (Action){ACTION_CHECK_JOB, .attempt = attempt});
    }
}

Usec attempts_expire(Scheduler *scheduler) {
    for (;;) {
        Attempt *attempt = OWNER_OR_NULL(tree_first(&scheduler->deadlines), Attempt, by_deadline);
        if (!attempt || attempt->deadline > scheduler->now)
            return attempt ? attempt->deadline : NEVER;
        expire(scheduler, attempt);
    }
}

/* Makes the worker and the attempt of a job that is already running. */
#include "core/adoption.h"

Attempt *scheduler_adopt_job(Scheduler *scheduler, Job *job, const AdoptedAttempt *adopted) {
    Worker *worker = worker_new(scheduler, job_pool(job), job->subqueue->kind);
    Attempt *attempt = attempt_create_on(scheduler, job, worker);

    grants_restore(scheduler, job->subqueue, adopted->grants, &worker->grants);
    worker->phase = WORKER_READY;
    worker->was_ready = true;
    worker->pool->reserved--;
    worker->pool->rate_window.unlaunched--;
    if (!subqueue_suits_pool(job->subqueue))
        worker_retire(scheduler, worker);

    attempt->stage = ATTEMPT_RUNNING;
    attempt->started = worker->since = scheduler->now - adopted->ran;
    attempt->is_last = adopted->is_last;
    attempt->is_paused = adopted->is_paused;
    attempt->paused_at = scheduler->now;
    attempt->own_timeout = adopted->own_timeout;
    attempt->timeout = adopted->timeout;
    attempt->timeout_at = usec_after(attempt->started, adopted->timeout);
    attempt->stall_timeout = adopted->stall_timeout;

    /* If it is waiting for other jobs, it needs a moment to say so again. */
    attempt->waited_at = scheduler->now;
    scheduler_attempt_was_active(scheduler, attempt, scheduler->now);
    return attempt;
}

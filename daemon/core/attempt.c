#include "core/attempt.h"

#include "core/deadline.h"
#include "core/nesting.h"
#include "core/renewal.h"
#include "core/suspect.h"

static const Usec ACTIVITY_INTERVAL_MIN = 20 * MSEC, ACTIVITY_INTERVAL_MAX = 30 * SECOND;

Usec activity_interval(Usec stall_timeout) {
    return MAX(MIN(stall_timeout / 8, ACTIVITY_INTERVAL_MAX), ACTIVITY_INTERVAL_MIN);
}

Attempt *attempt_create_on(Scheduler *scheduler, Job *job, Worker *worker) {
    Attempt *attempt = NEW(Attempt);

    *attempt = (Attempt){
        .job = job, .worker = worker, .stage = ATTEMPT_RESERVED, .stores_start = job_is_suspect(job)};
    queue_remove(job);
    job->location = ON_WORKER;
    job->attempt = attempt;
    job->subqueue->user_queue->running++;
    scheduler->suspects_running += attempt->stores_start;
    scheduler->isolated_running += job->subqueue->isolated;
    job->subqueue->user_queue->last_start = ++scheduler->starts;
    worker->pool->reserved++;
    *(worker->attempts.size == 0 ? &worker->pool->running : &worker->pool->prefetched) += 1;
    list_append(&worker->attempts, &attempt->in_worker);
    if (worker->phase == WORKER_READY)
        attempt_begin(scheduler, attempt);
    return attempt;
}

void attempt_create(Scheduler *scheduler, Job *job, Attempt *parent) {
    Attempt *attempt = attempt_create_on(scheduler, job, pool_take_worker(scheduler, job_pool(job)));

    if (!attempt->worker->has_handler)
        grants_take(scheduler, job_pool(job), job->subqueue, &attempt->worker->grants);
    if (parent)
        nesting_adopt(parent, attempt);
}

void attempt_begin(Scheduler *scheduler, Attempt *attempt) {
    Worker *worker = attempt->worker;

    worker->pool->reserved--;
    worker->pool->suspects_left -= attempt->stores_start && !attempt->job->was_in_crash;
    attempt->stage = attempt == worker_first_attempt(worker) ? ATTEMPT_RUNNING : ATTEMPT_PREFETCHED;
    scheduler_emit(scheduler, (Action){ACTION_START_JOB, .attempt = attempt});
    renewal_note_job(scheduler, worker);
}

static void begin_ending(Scheduler *scheduler, Attempt *attempt, Usec grace) {
    attempt->stage = ATTEMPT_ENDING;
    worker_begin_stop(scheduler, attempt->worker, grace);
}

static void start_clock(Scheduler *scheduler, Attempt *attempt) {
    const PoolLimits *limits = &attempt->worker->pool->limits;

    attempt->timeout = MIN(attempt->own_timeout, limits->job_timeout);
    attempt->timeout_at = usec_after(scheduler->now, attempt->timeout);
    attempt->stall_timeout = limits->stall_timeout;
    scheduler_attempt_was_active(scheduler, attempt, scheduler->now);
}

/* The job before it has left its worker. */
static void move_up(Scheduler *scheduler, Attempt *attempt) {
    attempt->stage = ATTEMPT_RUNNING;
    attempt->worker->since = scheduler->now;
    if (attempt->stop_reason != STOP_NONE)
        begin_ending(scheduler, attempt, SHORT_GRACE);
    else if (attempt->own_timeout)
        start_clock(scheduler, attempt);
}

static Job *attempt_free(Scheduler *scheduler, Attempt *attempt) {
    Job *job = attempt->job;
    Worker *worker = attempt->worker;
    bool was_at_work =
        attempt->stage > ATTEMPT_PREFETCHED && !worker->broken && worker->phase == WORKER_READY;

    job->subqueue->user_queue->running--;
    scheduler->suspects_running -= attempt->stores_start;
    scheduler->isolated_running -= job->subqueue->isolated;
    worker->pool->reserved -= attempt->stage == ATTEMPT_RESERVED;
    list_remove(&worker->attempts, &attempt->in_worker);
    *(worker->attempts.size == 0 ? &worker->pool->running : &worker->pool->prefetched) -= 1;

    Attempt *next = was_at_work ? worker_first_attempt(worker) : NULL;
    if (was_at_work)
        worker_call_off_stop(scheduler, worker);
    if (next)
        move_up(scheduler, next);
    nesting_forget(scheduler, attempt, attempt->stage == ATTEMPT_RUNNING ? next : NULL);
    if (worker->attempts.size == 0)
        pool_return_worker(scheduler, worker);
    free(attempt);
    return job;
}

void scheduler_attempt_returned(Scheduler *scheduler, Attempt *attempt) {
    Job *job = attempt_free(scheduler, attempt);

    queue_add(job);
    waits_note_unstarted(scheduler, job);
}

void scheduler_attempt_deferred(Scheduler *scheduler, Attempt *attempt, Usec delay) {
    Gate *gate = gate_new(scheduler, usec_after(scheduler->now, delay));

    attempt->worker->has_served = true;
    attempt->worker->pool->counters.retried++;
    gate_add(scheduler, gate, attempt_free(scheduler, attempt));
    gate_unref(scheduler, &gate);
}

void scheduler_attempt_ended(Scheduler *scheduler, Attempt *attempt, JobState state) {
    bool stored = attempt->stop_reason != STOP_NOT_STORED;

    attempt->worker->has_served = true;
    if (state_in(state, STATES_RETRIED))
        live_batch_note_failure(scheduler, attempt->job);
    scheduler_forget_job(scheduler, attempt_free(scheduler, attempt), state, stored);
}

bool attempt_may_be_retried(const Attempt *attempt) {
    return !attempt->cancel_requested && !job_is_halted(attempt->job);
}

/* A command that has ended by itself keeps its own outcome, and the first stop reason stands. But a payload
 * that is cancelled stays so, and its handler is not ended if it is about to answer anyway, or has not
 * reached it.
 */
void attempt_stop(Scheduler *scheduler, Attempt *attempt, StopReason stop_reason) {
    bool is_cancel = stop_reason_state(stop_reason) == JOB_CANCELLED && !attempt->cancel_requested;
    bool cancels_payload = is_cancel && attempt->worker->has_handler;

    attempt->cancel_requested |= is_cancel;
    if (cancels_payload || attempt->stage == ATTEMPT_RUNNING)
        attempt->stop_reason = stop_reason;
    if (is_cancel && stop_reason != STOP_NOT_STORED)
        scheduler_emit(scheduler,
                       (Action){ACTION_RECORD_STOP, .job = attempt->job->id, .stop_reason = stop_reason});
    if (attempt->stage == ATTEMPT_RUNNING)
        begin_ending(scheduler, attempt,
                     cancels_payload ? attempt->worker->since + SHORT_GRACE - scheduler->now : 0);
}

void attempt_abandon(Scheduler *scheduler, Attempt *attempt, StopReason stop_reason) {
    if (attempt->stage == ATTEMPT_RUNNING)
        attempt->stop_reason = stop_reason;
    attempt->stage = ATTEMPT_ABANDONED;
    scheduler_emit(scheduler, (Action){ACTION_ABANDON_JOB, .attempt = attempt});
}

void scheduler_attempt_launched(Scheduler *scheduler, Attempt *attempt, Usec own_timeout) {
    attempt->own_timeout = own_timeout;
    if (attempt->stage == ATTEMPT_RUNNING)
        start_clock(scheduler, attempt);
}

void scheduler_attempt_was_active(Scheduler *scheduler, Attempt *attempt, Usec time) {
    if (attempt->stage != ATTEMPT_RUNNING || attempt->worker->kill_step != KILL_NOT_BEGUN)
        return;

    /* Activity is seen only at the next look, and the look may come a little late. */
    time =
        attempt->waits.size > 0 ? scheduler->now : MAX(time, MAX(attempt->waited_at, attempt->worker->since));
    Usec stalled_at =
        usec_after(time + 2 * activity_interval(attempt->stall_timeout), attempt->stall_timeout);
    if (stalled_at <= scheduler->now)
        attempt_stop(scheduler, attempt, STOP_STALLED);
    else
        worker_set_deadline(scheduler, attempt->worker, MIN(stalled_at, attempt->timeout_at));
}

void scheduler_attempt_lingers(Scheduler *scheduler, Attempt *attempt) {
    if (attempt->stage == ATTEMPT_RUNNING)
        begin_ending(scheduler, attempt, SHORT_GRACE);
}

void attempt_expire(Scheduler *scheduler, Attempt *attempt) {
    if (attempt->timeout_at <= scheduler->now) {
        attempt_stop(scheduler, attempt, STOP_TIMEOUT);
    } else {
        worker_set_deadline(scheduler, attempt->worker, attempt->timeout_at);
        scheduler_emit(scheduler, (Action){ACTION_CHECK_JOB, .attempt = attempt});
    }
}

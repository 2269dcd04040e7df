/* Weighs the worker's outcome against the reason, if any, for which the attempt was stopped. */
#include "core/outcome.h"

#include "core/cancel.h"
#include "core/job.h"
#include "core/retry.h"

StopReason stop_reason_for(const Batch *batch, StopReason stop_reason) {
    return stop_reason == STOP_SHUTDOWN && batch && batch->mode == BATCH_ATTACHED ? STOP_CALLER_CUT_OFF
                                                                                  : stop_reason;
}

static StopReason stop_reason_of(const Attempt *attempt, const AttemptReport *report) {
    StopReason stop_reason = report->stopped_for ? report->stopped_for : attempt->stop_reason;

    if (report->was_never_stored)
        return STOP_NOT_STORED;
    if (report->ended_unprompted && !(attempt->cancel_requested && attempt_is_redelivered(attempt)))
        return STOP_NONE;
    return stop_reason_for(report->batch, stop_reason);
}

static void measure(const Scheduler *scheduler, const Attempt *attempt, const AttemptReport *report) {
    Pool *pool = attempt->worker->pool;
    Usec ran = report->took ? report->took : scheduler->now - attempt->started;

    meter_note_attempt(&pool->meter, scheduler->now, scheduler->now - ran - attempt->job->queued_at, ran);
    /* A payload has no CPU time of its own. Its handler is sampled instead. */
    if (!attempt_is_redelivered(attempt))
        sizing_note_job(&pool->sizing, ran, report->cpu_time, report->peak_memory, scheduler->now);
}

static void retry_later(Scheduler *scheduler, Attempt *attempt, Usec delay) {
    Gate *gate = gate_new(scheduler, usec_after(scheduler->now, delay));

    attempt->worker->pool->counters.retried++;
    gate_add(scheduler, gate, attempt_free(scheduler, attempt));
    gate_unref(scheduler, &gate);
}

AttemptEnd scheduler_end_attempt(Scheduler *scheduler, Attempt *attempt, AttemptReport report) {
    StopReason stop_reason = stop_reason_of(attempt, &report);
    JobState state = stop_reason ? stop_reason_state(stop_reason) : report.state;
    AttemptEnd end = {.stop_reason = stop_reason,
                      .retry_delay = NEVER,
                      .ran = scheduler->now - attempt->started,
                      .limit = stop_reason == STOP_STALLED ? attempt->stall_timeout : attempt->timeout,
                      .limit_is_own = attempt->timeout == attempt->own_timeout};

    attempt->job->no_prefetch |= report.handler_died;
    if (attempt_is_redelivered(attempt) &&
        (stop_reason == STOP_SHUTDOWN || state_in(state, STATES_UNFINISHED))) {
        attempt_requeue(scheduler, attempt);
        return (AttemptEnd){DISPOSITION_REQUEUE};
    }
    attempt->worker->has_served = true;
    if (attempt->own_timeout)
        measure(scheduler, attempt, &report);
    if (report.batch && !report.refuses_retry && attempt_may_be_retried(attempt))
        end.retry_delay =
            retry_delay_after(scheduler, attempt->worker->pool, report.batch, report.tries, state);
    if (end.retry_delay != NEVER) {
        end.disposition = DISPOSITION_RETRY;
        retry_later(scheduler, attempt, end.retry_delay);
        return end;
    }
    if (state_in(state, STATES_RETRIED))
        halt_batch_of(scheduler, attempt->job);
    job_end(scheduler, attempt_free(scheduler, attempt), state, stop_reason != STOP_NOT_STORED);
    return end;
}

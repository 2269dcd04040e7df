#include "manager/conclusion.h"

#include <inttypes.h>

#include "base/clock.h"
#include "manager/endings.h"
#include "manager/user_storage.h"

static const int64_t MANY_QUEUED = 100;

Usec time_to_next_try(const Pool *pool, const Batch *batch, int tries, JobState state) {
    if (!state_in(state, STATES_RETRIED) || batch->mode == BATCH_ATTACHED ||
        tries > (batch->retries == POOLS_RETRIES ? pool->limits.retries : batch->retries))
        return NEVER;
    return retry_backoff(pool->limits.retry_delay, tries, drand48());
}

static void log_outcome(Manager *manager, const Attempt *attempt, const Outcome *outcome, Usec delay) {
    bool notable = outcome->state != JOB_SUCCEEDED && outcome->state != JOB_CANCELLED;

    if (notable ? log_limit_allows(&manager->failure_log, "jobs that fail") : log_is_verbose())
        log_about(notable ? LOG_NOTICE : LOG_DEBUG, subject_of_attempt(attempt), "job %" PRId64 " %s%s%s%s%s",
                  attempt->job->id, job_state_name(outcome->state), outcome->reason ? ": " : "",
                  outcome->reason ? outcome->reason : "", delay == NEVER ? "" : "; it is tried again in ",
                  delay == NEVER ? "" : format_duration(delay).text);
}

/* Half a result is of no use, so one that does not fit is lost whole. */
static void reserve_room_for_result(Manager *manager, const Attempt *attempt, Outcome *outcome) {
    int64_t size = (int64_t)outcome->results.size;
    Storage *storage = storage_of(manager, job_user(attempt->job));
    bool within_log_max = size <= attempt->worker->pool->limits.log_max;
    int64_t granted = within_log_max ? storage_take_output(storage, size) : 0;

    if (granted < size) {
        storage->output -= granted;
        outcome_lose_result(outcome,
                            within_log_max ? "it would pass user_storage_max" : "it would pass log_max");
    }
}

static void measure(const Scheduler *scheduler, const Attempt *attempt, const Execution *execution,
                    const Outcome *outcome) {
    const Worker *worker = attempt->worker;
    Pool *pool = worker->pool;
    Usec ran = execution->took ? execution->took : scheduler->now - worker->since;

    meter_note_attempt(&pool->meter, scheduler->now, scheduler->now - ran - attempt->job->queued_at, ran);
    if (!worker->has_handler)
        sizing_note_job(&pool->sizing, ran, outcome->cpu_time, outcome->peak_memory, scheduler->now);
}

static void store_outcome(Manager *manager, const Attempt *attempt, Assignment *assignment, EndJobs end) {
    const Batch *batch = assignment->batch;
    const Worker *worker = attempt->worker;
    Subject subject = {attempt->job->id,
                       batch ? batch->id : 0,
                       worker->pool,
                       &job_user(attempt->job)->storage,
                       atomic_exchange(&assignment->output_reserved, 0),
                       attempt->job->queued_at,
                       batch && batch->mode == BATCH_MAPPED};
    Usec now = manager->scheduler.now;

    if (worker->has_handler) {
        reserve_room_for_result(manager, attempt, &end.outcome);
        subject.reserved = (int64_t)end.outcome.results.size;
        group_commit_result(&manager->group_commit,
                            worker->pool->prefetched > 0 || worker->pool->queue.size > MANY_QUEUED, now);
        endings_add_payload(manager, end, subject, now - worker->since);
    } else {
        endings_add(manager, end, subject);
    }
}

static void name_the_limit(const Attempt *attempt, Outcome *outcome) {
    if (outcome->state != JOB_TIMED_OUT)
        return;

    AUTO_FREE char *reason = outcome->reason;
    if (attempt->stop_reason == STOP_STALLED)
        outcome->reason = xasprintf("%s (%s)", reason, format_duration(attempt->stall_timeout).text);
    else
        outcome->reason =
            xasprintf("%s of %s (%s)", reason, format_duration(attempt->timeout).text,
                      attempt->timeout == attempt->own_timeout ? "--timeout" : "the pool's job_timeout");
}

static void settle_outcome(const Attempt *attempt, const Execution *execution, Outcome *outcome) {
    if (attempt->stop_reason == STOP_NONE) {
        if (execution->lingers && attempt->worker->kill_step > KILL_AFTER_GRACE && !outcome->reason)
            outcome->reason = xstrdup("it left processes behind, which were stopped");
        return;
    }
    outcome_impose(outcome, attempt->stop_reason);
    name_the_limit(attempt, outcome);
}

void conclude(Manager *manager, Attempt *attempt, Execution *execution, Outcome outcome, OutputFiles files) {
    Scheduler *scheduler = &manager->scheduler;
    Assignment *assignment = &execution->assignment;
    const Batch *batch = assignment->batch;

    if (attempt->stop_reason == STOP_SHUTDOWN && batch && batch->mode == BATCH_ATTACHED)
        attempt->stop_reason = STOP_CALLER_CUT_OFF;
    if (attempt->worker->has_handler &&
        (attempt->stop_reason == STOP_SHUTDOWN ||
         (attempt->stop_reason == STOP_NONE && outcome_is_undecided(&outcome)))) {
        outcome_free(&outcome);
        scheduler_attempt_returned(scheduler, attempt);
        return;
    }
    settle_outcome(attempt, execution, &outcome);

    bool may_be_retried = batch && attempt_may_be_retried(attempt) && !assignment->refuses_retry;
    Usec delay = may_be_retried
                     ? time_to_next_try(attempt->worker->pool, batch, assignment->tries, outcome.state)
                     : NEVER;
    log_outcome(manager, attempt, &outcome, delay);
    if (execution->assigned)
        measure(scheduler, attempt, execution, &outcome);
    store_outcome(manager, attempt, assignment,
                  (EndJobs){.outcome = outcome,
                            .attempt = assignment->attempt,
                            .files = files,
                            .retry_at = delay == NEVER ? 0 : usec_after(wall_now(), delay)});
    if (delay != NEVER) {
        scheduler_attempt_deferred(scheduler, attempt, delay);
        return;
    }
    scheduler_attempt_ended(scheduler, attempt, outcome.state);
}

/* The steps that both kinds of job share. The scheduler decides what an outcome means (core/outcome.h). */
#include "manager/execution.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/discard.h"
#include "core/command.h"
#include "manager/pools.h"
#include "store/crashes.h"
#include "store/rates.h"

static LogSubject subject_of_attempt(const Attempt *attempt) {
    return (LogSubject){attempt->worker->pool->name, attempt->worker->name, attempt->job->id};
}

Assignment *job_assignment(const Job *job) {
    Execution *execution = job && job->location == ON_WORKER ? job->attempt->execution : nullptr;

    return execution && execution->assigned ? &execution->assignment : nullptr;
}

static void execution_free(Execution *execution) {
    Assignment *assignment = &execution->assignment;

    if (assignment->quota) /* a leaked worker may have reserved more after the outcome was stored */
        assignment->quota->used -= assignment->output_reserved;
    batch_unref(&assignment->batch);
    free(assignment->item);
    free(assignment->user_name);
    words_free(&assignment->variables);
    words_free(&assignment->memo);
    discard_fds(&assignment->streams);
    outcome_free(&assignment->interim);
    outcome_free(&assignment->outcome);
    free(execution);
}

static void note_start(const Execution *execution) {
    const Assignment *assignment = &execution->assignment;
    Attempt *attempt = execution->attempt;

    if (log_is_verbose()) {
        AUTO_FREE char *command = command_describe(assignment->batch, assignment->item, assignment->position);
        log_about(LOG_DEBUG, subject_of_attempt(attempt), "job %" PRId64 " started: %s", assignment->id,
                  command);
    }
    events_tell_worker(execution->executor->events, "started", attempt->worker, assignment->id);
    scheduler_attempt_launched(execution->executor->scheduler, attempt, assignment->batch->timeout);
}

void execution_assign(Execution *execution, List *assignments) {
    Scheduler *scheduler = execution->executor->scheduler;
    Attempt *attempt = execution->attempt;
    Assignment *assignment = &execution->assignment;

    execution->assigned = true;
    execution->thread = attempt->worker->thread;
    execution->executor->jobs_assigned++;
    atomic_init(&assignment->active_at, scheduler->now);
    if (!assignment->is_adopted)
        note_start(execution);
    assignment->limits.activity_interval = activity_interval(attempt->worker->pool->limits.stall_timeout);
    execution->kind->assign(execution);
    list_append(assignments, &assignment->node);
}

Execution *execution_new(Executor *executor, Attempt *attempt, const ExecutionKind *kind) {
    Execution *execution = NEW(Execution);

    execution->executor = executor;
    execution->kind = kind;
    execution->attempt = attempt;
    execution->assignment.id = attempt->job->id;
    execution->assignment.outcome.exit_code = execution->assignment.interim.exit_code = NO_EXIT_CODE;
    attempt_attach(attempt, execution);
    return execution;
}

typedef struct CountedStart {
    CountStart count;
    Execution *execution;
} CountedStart;

static void on_start_counted(StoreRequest *request) {
    AUTO_FREE CountedStart *self = container_of(request, CountedStart, count.request);

    execution_resume(self->execution);
}

void execution_start(Execution *execution) {
    const Pool *pool = execution->attempt->worker->pool;

    if (pool->limits.rate.count > 0) {
        CountedStart *start = NEW(CountedStart);
        *start = (CountedStart){
            {.pool = pool->name, .time = wall_now(), .span = rate_span(pool->limits.rate)}, execution};
        execution->awaited_writes++;
        group_commit_start_requested(&execution->executor->group_commit);
        store_count_start(execution->executor->store, &start->count, on_start_counted);
    }
    execution->kind->start(execution);
}

bool execution_resume(Execution *execution) {
    bool goes_on = execution->attempt;

    if (--execution->awaited_writes == 0 && !goes_on)
        execution_free(execution);
    return goes_on;
}

bool job_forward_signal(const Job *job, int signal) {
    Assignment *assignment = job_assignment(job);

    if (!assignment || !execution_of(assignment)->kind->takes_signals)
        return false;
    worker_signal(execution_of(assignment)->thread, (Signal){assignment->id, signal, SIGNAL_GROUP});
    return true;
}

void execution_lingers(Execution *execution) {
    execution->lingers = true;
    if (execution->attempt)
        scheduler_attempt_lingers(execution->executor->scheduler, execution->attempt);
}

void log_outcome(Executor *executor, LogSubject subject, const Outcome *outcome, Usec delay) {
    bool notable = outcome->state != JOB_SUCCEEDED && outcome->state != JOB_CANCELLED;

    if (notable ? log_limit_allows(&executor->failure_log, "jobs that fail") : log_is_verbose())
        log_about(notable ? LOG_NOTICE : LOG_DEBUG, subject, "job %" PRId64 " %s%s%s%s%s", subject.job,
                  job_state_name(outcome->state), outcome->reason ? ": " : "",
                  outcome->reason ? outcome->reason : "", delay == NEVER ? "" : "; it is tried again in ",
                  delay == NEVER ? "" : format_duration(delay).text);
}

void explain_stop(Outcome *outcome, const AttemptEnd *end) {
    outcome_impose(outcome, end->stop_reason);
    if (outcome->state != JOB_TIMED_OUT)
        return;

    AUTO_FREE char *reason = outcome->reason;
    if (end->stop_reason == STOP_STALLED)
        outcome->reason = xasprintf("%s (%s)", reason, format_duration(end->limit).text);
    else
        outcome->reason = xasprintf("%s of %s (%s)", reason, format_duration(end->limit).text,
                                    end->limit_is_own ? "--timeout" : "the pool's job_timeout");
}

static void take_back_from_worker(Execution *execution) {
    if (execution->assigned) {
        execution->executor->jobs_assigned--;
        execution->kind->release(execution);
    }
    if (execution->crash_is_counted)
        store_uncount_crash(execution->executor->store, execution->assignment.id);
}

/* The scheduler frees a job that ends, so this is noted beforehand. */
static EndedJob describe_job(Execution *execution) {
    const Job *job = execution->attempt->job;
    const Batch *batch = execution->assignment.batch;

    return (EndedJob){.job = job->id,
                      .batch = batch ? batch->id : 0,
                      .pool = job_pool(job),
                      .owner = job_user(job)->uid,
                      .quota = users_get(execution->executor->users, job_user(job)->uid)->storage.output,
                      .reserved = atomic_exchange(&execution->assignment.output_reserved, 0),
                      .queued_at = job->queued_at,
                      .has_siblings = batch && batch->mode == BATCH_MAPPED,
                      .has_log = execution->notes.log_size > 0};
}

static AttemptEnd tell_scheduler(Execution *execution, AttemptReport report, const Outcome *outcome) {
    report.state = outcome->state;
    report.batch = execution->assignment.batch;
    report.tries = execution->assignment.tries;
    report.was_never_stored = execution->was_never_stored;
    report.took = execution->took;
    report.cpu_time = outcome->cpu_time;
    report.peak_memory = outcome->peak_memory;
    return scheduler_end_attempt(execution->executor->scheduler, TAKE(execution->attempt), report);
}

/* Takes the outcome. `report` has only what the worker said beside that. */
static void end_attempt(Execution *execution, AttemptReport report, Outcome outcome, OutputFiles files) {
    LogSubject subject = subject_of_attempt(execution->attempt);
    EndedJob job = describe_job(execution);

    take_back_from_worker(execution);
    if (execution->assigned)
        grants_to_words(&execution->attempt->worker->grants, &outcome.holds);

    outcome.refuses_retry = report.refuses_retry;

    AttemptEnd end = tell_scheduler(execution, report, &outcome);
    if (report.throttles)
        pools_save(execution->executor->store, job.pool);
    if (end.disposition == DISPOSITION_REQUEUE) {
        if (report.was_declined)
            store_undo_start(execution->executor->store, job.job);
        outcome_free(&outcome);
        return;
    }
    if (end.stop_reason)
        explain_stop(&outcome, &end);
    if (!end.is_put_off || log_is_verbose())
        log_outcome(execution->executor, subject, &outcome, end.retry_delay);

    EndJobs write = {.outcome = outcome,
                     .attempt = execution->assignment.attempt,
                     .started = execution->assignment.is_ahead ? wall_now() - end.ran : 0,
                     .files = files,
                     .is_put_off = end.is_put_off,
                     .retry_at =
                         end.disposition == DISPOSITION_RETRY ? usec_after(wall_now(), end.retry_delay) : 0};
    execution->kind->store_outcome(execution->executor, write, job, end.ran);
}

void execution_finish(Execution *execution) {
    Assignment *assignment = &execution->assignment;
    Attempt *attempt = execution->attempt;

    if (!attempt)
        return; /* what a leaked worker reports is discarded */
    AttemptReport report = {.stopped_for = assignment->stopped_for,
                            .ended_unprompted = assignment->ended_unprompted,
                            .refuses_retry = assignment->refuses_retry,
                            .is_put_off = assignment->is_put_off,
                            .throttles = assignment->throttles,
                            .retry_after = assignment->retry_after,
                            .was_declined = assignment->was_declined,
                            .handler_died = assignment->under_suspicion};
    end_attempt(execution, report, TAKE(assignment->outcome),
                assignment->has_unflushed_files  ? FILES_UNFLUSHED
                : assignment->left_scratch_files ? FILES_HAVE_SCRATCH
                                                 : FILES_SEALED);
    if (execution->awaited_writes == 0)
        execution_free(execution);
}

void execution_abandon(Execution *execution) {
    Assignment *assignment = &execution->assignment;
    Outcome outcome = execution->lingers ? TAKE(assignment->interim) : (Outcome){.exit_code = NO_EXIT_CODE};

    if (execution->lingers && !outcome.reason)
        outcome.reason = xstrdup("it left processes behind, which did not die even of SIGKILL");
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        outcome.output[stream].size = assignment->filed[stream];
    end_attempt(execution, (AttemptReport){}, outcome, FILES_UNFLUSHED);
    if (execution->assigned)
        list_append(&execution->executor->abandoned, &execution->in_abandoned);
    else if (execution->awaited_writes == 0)
        execution_free(execution);
}

void executions_release(Executor *executor, const WorkerThread *exited) {
    LIST_FOR_EACH(Execution, execution, &executor->abandoned, in_abandoned)
        if (execution->thread == exited) {
            list_remove(&executor->abandoned, &execution->in_abandoned);
            execution_free(execution);
        }
}

#include "manager/execution.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/discard.h"
#include "core/command.h"
#include "manager/endings.h"
#include "manager/storage.h"

static LogSubject subject_of(const Attempt *attempt) {
    return (LogSubject){attempt->worker->pool->name, attempt->worker->name, attempt->job->id};
}

Assignment *job_assignment(const Job *job) {
    Execution *execution = job && job->state == JOB_RUNNING ? job->attempt->execution : NULL;

    return execution && execution->assigned ? &execution->assignment : NULL;
}

static void execution_free(Execution *execution) {
    Assignment *assignment = &execution->assignment;

    batch_unref(&execution->start.batch);
    free(execution->start.item);
    free(assignment->user_name);
    buffer_free(&assignment->variables);
    discard_fds(&assignment->streams);
    outcome_free(&assignment->interim);
    outcome_free(&assignment->outcome);
    free(execution);
}

static FdList take_streams(Manager *manager, JobId job) {
    LIST_FOR_EACH(Attachment, attachment, &manager->attachments, node)
        if (attachment->job == job)
            return TAKE(attachment->streams);
    return (FdList){0};
}

static void assign(Execution *execution) {
    Manager *manager = execution->manager;
    Scheduler *scheduler = &manager->scheduler;
    Attempt *attempt = execution->attempt;
    Assignment *assignment = &execution->assignment;
    const Worker *worker = attempt->worker;

    assignment->attempt = execution->start.attempt;
    assignment->batch = execution->start.batch;
    assignment->item = execution->start.item;
    assignment->log_max = worker->pool->limits.log_max;
    assignment->limits = worker->pool->limits.job;
    assignment->storage = storage_of(manager, job_user(attempt->job));
    assignment->activity_interval = activity_interval(worker->pool->limits.stall_timeout);
    assignment->active_at = scheduler->now;
    resources_add_variables(scheduler, &worker->grants, &assignment->variables);
    if (assignment->batch->kind == BATCH_ATTACHED)
        assignment->streams = take_streams(manager, assignment->id);
    if (log_is_verbose()) {
        AUTO_FREE char *command = command_describe(assignment->batch, assignment->item);
        log_about(LOG_DEBUG, subject_of(attempt), "job %" PRId64 " started: %s", assignment->id, command);
    }
    execution->assigned = true;
    execution->thread = worker->thread;
    gather_lap_began(&manager->gather, &execution->lap, scheduler->now);
    scheduler_attempt_launched(scheduler, attempt, assignment->batch->timeout);
    worker_assign(worker->thread, assignment);
}

static void on_start_stored(StoreRequest *request) {
    Execution *execution = OWNER(request, Execution, start.request);

    if (!execution->attempt) {
        execution_free(execution);
    } else if (execution->start.batch && execution->attempt->verdict == VERDICT_NONE) {
        assign(execution);
    } else {
        if (!execution->start.batch)
            execution->attempt->verdict = VERDICT_NOT_STORED;
        execution_finish(execution);
    }
}

void execution_start(Manager *manager, Attempt *attempt) {
    Execution *execution = NEW(Execution);

    execution->manager = manager;
    execution->attempt = attempt;
    execution->start = (StartJob){.id = attempt->job->id, .started = wall_now()};
    execution->assignment.id = attempt->job->id;
    execution->assignment.outcome.exit_code = execution->assignment.interim.exit_code = NO_EXIT_CODE;
    attempt->execution = execution;
    gather_start_requested(&manager->gather);
    store_start_job(manager->store, &execution->start, on_start_stored);
}

/* A job that has not reached its worker yet is stopped by its verdict alone. */
void execution_signal(const Attempt *attempt, int signal, SignalReach reach) {
    if (job_assignment(attempt->job))
        worker_signal(attempt->worker->thread, attempt->job->id, signal, reach);
}

void execution_lingers(Execution *execution) {
    execution->lingers = true;
    if (execution->attempt)
        scheduler_attempt_lingers(&execution->manager->scheduler, execution->attempt);
}

static void log_outcome(Manager *manager, const Attempt *attempt, const Outcome *outcome) {
    bool notable = outcome->state != JOB_SUCCEEDED && outcome->state != JOB_CANCELLED;

    if (notable && !log_limit_allows(&manager->failure_log))
        return;
    log_about(notable ? LOG_NOTICE : LOG_DEBUG, subject_of(attempt), "job %" PRId64 " %s%s%s",
              attempt->job->id, job_state_name(outcome->state), outcome->reason ? ": " : "",
              outcome->reason ? outcome->reason : "");
}

static void conclude(Execution *execution, Outcome outcome, OutputFiles files) {
    Manager *manager = execution->manager;
    Attempt *attempt = TAKE(execution->attempt);
    const Assignment *assignment = &execution->assignment;

    if (execution->assigned)
        gather_lap_ended(&manager->gather, &execution->lap, manager->scheduler.now);
    if (attempt->verdict == VERDICT_SHUTDOWN && execution->start.batch &&
        execution->start.batch->kind == BATCH_ATTACHED)
        attempt->verdict = VERDICT_CALLER_CUT_OFF;
    if (attempt->verdict != VERDICT_NONE)
        outcome_impose(&outcome, attempt->verdict);
    else if (execution->lingers && attempt->stage > ATTEMPT_LINGERING && !outcome.reason)
        outcome.reason = xstrdup("it left processes behind, which were stopped");
    log_outcome(manager, attempt, &outcome);
    storage_save_if_grown(manager, job_user(attempt->job));
    endings_add(manager, (EndJobs){.outcome = outcome, .attempt = assignment->attempt, .files = files},
                assignment->id, assignment->batch ? assignment->batch->id : 0);
    scheduler_attempt_ended(&manager->scheduler, attempt, outcome.state);
}

void execution_finish(Execution *execution) {
    Assignment *assignment = &execution->assignment;

    if (!execution->attempt)
        return; /* what a leaked worker reports is discarded */
    if (assignment->ended_unprompted)
        execution->attempt->verdict = VERDICT_NONE;
    conclude(execution, TAKE(assignment->outcome),
             assignment->left_scratch_files ? FILES_HAVE_SCRATCH : FILES_SEALED);
    execution_free(execution);
}

void execution_abandon(Execution *execution) {
    Assignment *assignment = &execution->assignment;
    Outcome outcome = execution->lingers ? TAKE(assignment->interim) : (Outcome){.exit_code = NO_EXIT_CODE};

    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        outcome.output[stream].size = assignment->filed[stream];
    conclude(execution, outcome, FILES_UNFLUSHED);
    if (execution->assigned)
        list_append(&execution->manager->abandoned, &execution->in_abandoned);
}

void executions_release(Manager *manager, const WorkerThread *exited) {
    LIST_FOR_EACH(Execution, execution, &manager->abandoned, in_abandoned)
        if (execution->thread == exited) {
            list_remove(&manager->abandoned, &execution->in_abandoned);
            execution_free(execution);
        }
}

void attachments_cancel_all(Manager *manager, Verdict verdict) {
    LIST_FOR_EACH(Attachment, attachment, &manager->attachments, node) {
        Job *job = scheduler_find_job(&manager->scheduler, attachment->job);
        if (job)
            scheduler_cancel(&manager->scheduler, job, verdict);
    }
}

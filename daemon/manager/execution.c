#include "manager/execution.h"

#include <inttypes.h>

#include "base/clock.h"
#include "core/command.h"
#include "manager/endings.h"

static LogSubject subject_of(const Attempt *attempt) {
    return (LogSubject){attempt->worker->pool->settings.name, attempt->worker->name, attempt->job->id};
}

Assignment *job_assignment(const Job *job) {
    Execution *execution = job && job->state == JOB_RUNNING ? job->attempt->execution : NULL;

    return execution && execution->assigned ? &execution->assignment : NULL;
}

static FdList take_streams(Manager *manager, JobId job) {
    LIST_FOR_EACH(Attachment, attachment, &manager->attachments, node)
        if (attachment->job == job)
            return TAKE(attachment->streams);
    return (FdList){0};
}

static void on_start_stored(StoreRequest *request) {
    Execution *execution = OWNER(request, Execution, start.request);
    Manager *manager = execution->manager;
    Attempt *attempt = execution->attempt;
    Assignment *assignment = &execution->assignment;

    *assignment = (Assignment){.id = attempt->job->id,
                               .attempt = execution->start.attempt,
                               .batch = execution->start.batch,
                               .item = execution->start.item,
                               .outcome.exit_code = NO_EXIT_CODE};
    if (!assignment->batch)
        attempt->verdict = VERDICT_NOT_STORED;
    if (attempt->verdict != VERDICT_NONE || !assignment->batch) {
        execution_finish(execution);
        return;
    }
    if (log_is_verbose()) {
        AUTO_FREE char *command = command_describe(assignment->batch, assignment->item);
        log_about(LOG_DEBUG, subject_of(attempt), "job %" PRId64 " started: %s", assignment->id, command);
    }
    if (assignment->batch->kind == BATCH_ATTACHED)
        assignment->streams = take_streams(manager, assignment->id);
    execution->assigned = true;
    gather_lap_began(&manager->gather, &execution->lap, manager->scheduler.now);
    worker_assign(attempt->worker->thread, assignment);
}

void execution_start(Manager *manager, Attempt *attempt) {
    Execution *execution = NEW(Execution);

    execution->manager = manager;
    execution->attempt = attempt;
    execution->start = (StartJob){.id = attempt->job->id, .started = wall_now()};
    attempt->execution = execution;
    gather_start_requested(&manager->gather);
    store_start_job(manager->store, &execution->start, on_start_stored);
}

/* A job that has not reached its worker yet is stopped by its verdict alone. */
void execution_signal(const Attempt *attempt, int signal, SignalReach reach) {
    if (job_assignment(attempt->job))
        worker_signal(attempt->worker->thread, attempt->job->id, signal, reach);
}

static void log_outcome(Manager *manager, const Attempt *attempt, const Outcome *outcome) {
    bool notable = outcome->state != JOB_SUCCEEDED && outcome->state != JOB_CANCELLED;

    if (notable && !log_limit_allows(&manager->failure_log))
        return;
    log_about(notable ? LOG_NOTICE : LOG_DEBUG, subject_of(attempt), "job %" PRId64 " %s%s%s",
              attempt->job->id, job_state_name(outcome->state), outcome->reason ? ": " : "",
              outcome->reason ? outcome->reason : "");
}

void execution_finish(Execution *execution) {
    Manager *manager = execution->manager;
    Attempt *attempt = execution->attempt;
    Assignment *assignment = &execution->assignment;

    if (execution->assigned)
        gather_lap_ended(&manager->gather, &execution->lap, manager->scheduler.now);
    if (attempt->verdict != VERDICT_NONE)
        outcome_impose(&assignment->outcome, attempt->verdict);
    JobState state = assignment->outcome.state;
    log_outcome(manager, attempt, &assignment->outcome);
    endings_add(manager, assignment);
    scheduler_attempt_ended(&manager->scheduler, attempt, state);

    batch_unref(&assignment->batch);
    free(assignment->item);
    free(execution);
}

void attachments_cancel_all(Manager *manager, Verdict verdict) {
    LIST_FOR_EACH(Attachment, attachment, &manager->attachments, node) {
        Job *job = scheduler_find_job(&manager->scheduler, attachment->job);
        if (job)
            scheduler_cancel(&manager->scheduler, job, verdict);
    }
}

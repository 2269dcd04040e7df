#include "manager/execution.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/discard.h"
#include "core/command.h"
#include "manager/endings.h"
#include "manager/events.h"
#include "store/crashes.h"

static const int64_t MANY_QUEUED = 100;

typedef struct Start {
    StartJob request;
    Execution *execution;
} Start;

Assignment *job_assignment(const Job *job) {
    Execution *execution = job && job->location == ON_WORKER ? job->attempt->execution : NULL;

    return execution && execution->assigned ? &execution->assignment : NULL;
}

static void execution_free(Execution *execution) {
    Assignment *assignment = &execution->assignment;

    if (assignment->storage) /* a leaked worker may have reserved more after the outcome was stored */
        assignment->storage->output -= assignment->output_reserved;
    batch_unref(&assignment->batch);
    free(assignment->item);
    free(assignment->user_name);
    words_free(&assignment->variables);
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

static void complete_command(Execution *execution) {
    Manager *manager = execution->manager;
    Assignment *assignment = &execution->assignment;
    const Worker *worker = execution->attempt->worker;

    assignment->log_max = worker->pool->limits.log_max;
    assignment->limits = worker->pool->limits.job;
    assignment->storage = &users_get(&manager->users, assignment->batch->owner.uid)->storage;
    resources_add_variables(&manager->scheduler, &worker->grants, &assignment->variables);
    if (assignment->batch->mode == BATCH_ATTACHED)
        assignment->streams = take_streams(manager, assignment->id);
    group_commit_run_began(&manager->group_commit, &execution->run, manager->scheduler.now);
}

void execution_assign(Execution *execution, List *assignments) {
    Scheduler *scheduler = &execution->manager->scheduler;
    Attempt *attempt = execution->attempt;
    Assignment *assignment = &execution->assignment;

    execution->assigned = true;
    execution->thread = attempt->worker->thread;
    execution->manager->jobs_assigned++;
    assignment->activity_interval = activity_interval(attempt->worker->pool->limits.stall_timeout);
    atomic_init(&assignment->active_at, scheduler->now);
    if (assignment->batch->kind == KIND_PAYLOAD)
        execution->thread->bytes_assigned += execution->payload_size = strlen(assignment->item);
    else
        complete_command(execution);
    if (log_is_verbose()) {
        AUTO_FREE char *command = command_describe(assignment->batch, assignment->item);
        log_about(LOG_DEBUG, subject_of_attempt(attempt), "job %" PRId64 " started: %s", assignment->id,
                  command);
    }
    events_tell_worker(execution->manager, "started", attempt->worker, assignment->id);
    scheduler_attempt_launched(scheduler, attempt, assignment->batch->timeout);
    list_append(assignments, &assignment->node);
}

static void on_start_stored(StoreRequest *request) {
    AUTO_FREE Start *self = container_of(request, Start, request.request);
    Execution *execution = self->execution;
    StartJob *start = &self->request;
    Assignment *assignment = &execution->assignment;
    List assignments = {0};

    execution->awaits_store = false;
    assignment->attempt = start->attempt;
    assignment->tries = start->tries;
    assignment->batch = TAKE(start->batch);
    assignment->item = TAKE(start->item);
    if (!execution->attempt) {
        execution_free(execution);
    } else if (assignment->batch && execution->attempt->stop_reason == STOP_NONE) {
        execution_assign(execution, &assignments);
        worker_assign(execution->thread, &assignments);
    } else {
        execution->was_never_stored = !assignment->batch;
        execution_finish(execution);
    }
}

typedef struct SuspectStart {
    CountCrash count;
    Execution *execution;
} SuspectStart;

static void on_suspects_start_stored(StoreRequest *request) {
    AUTO_FREE SuspectStart *self = container_of(request, SuspectStart, count.request);

    self->execution->awaits_store = false;
    if (!self->execution->attempt)
        execution_free(self->execution);
}

static void store_suspects_start(Execution *execution) {
    SuspectStart *start = NEW(SuspectStart);

    *start = (SuspectStart){{.job = execution->assignment.id, .change = 1}, execution};
    execution->awaits_store = execution->crash_is_counted = true;
    store_count_crash(execution->manager->store, &start->count, on_suspects_start_stored);
}

void execution_start(Manager *manager, Attempt *attempt) {
    Execution *execution = NEW(Execution);

    attempt_attach(attempt, execution);
    execution->manager = manager;
    execution->attempt = attempt;
    execution->assignment.id = attempt->job->id;
    execution->assignment.outcome.exit_code = execution->assignment.interim.exit_code = NO_EXIT_CODE;
    if (attempt->stores_start)
        store_suspects_start(execution);
    if (attempt->worker->kind == KIND_PAYLOAD)
        return;
    execution->awaits_store = true;
    group_commit_start_requested(&manager->group_commit);

    Start *start = NEW(Start);
    *start = (Start){{.id = attempt->job->id, .started = wall_now()}, execution};
    store_start_job(manager->store, &start->request, on_start_stored);
}

void execution_lingers(Execution *execution) {
    execution->lingers = true;
    if (execution->attempt)
        scheduler_attempt_lingers(&execution->manager->scheduler, execution->attempt);
}

static void log_outcome(Manager *manager, LogSubject subject, const Outcome *outcome, Usec delay) {
    bool notable = outcome->state != JOB_SUCCEEDED && outcome->state != JOB_CANCELLED;

    if (notable ? log_limit_allows(&manager->failure_log, "jobs that fail") : log_is_verbose())
        log_about(notable ? LOG_NOTICE : LOG_DEBUG, subject, "job %" PRId64 " %s%s%s%s%s", subject.job,
                  job_state_name(outcome->state), outcome->reason ? ": " : "",
                  outcome->reason ? outcome->reason : "", delay == NEVER ? "" : "; it is tried again in ",
                  delay == NEVER ? "" : format_duration(delay).text);
}

/* Puts the scheduler's reason for a stop in place of what the worker saw. */
static void explain_stop(Outcome *outcome, const AttemptEnd *end) {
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

/* Half a result is of no use, so one that does not fit is lost whole. */
static void reserve_room_for_result(Subject *subject, Outcome *outcome) {
    int64_t size = (int64_t)outcome->results.size;
    bool within_log_max = size <= subject->pool->limits.log_max;

    subject->reserved = within_log_max ? storage_take_output(subject->storage, size) : 0;
    if (subject->reserved < size) {
        subject->storage->output -= TAKE(subject->reserved);
        outcome_lose_result(outcome,
                            within_log_max ? "it would pass user_storage_max" : "it would pass log_max");
    }
}

static void end_attempt(Execution *execution, AttemptReport report, Outcome outcome, OutputFiles files) {
    Manager *manager = execution->manager;

    if (execution->assigned) {
        manager->jobs_assigned--;
        execution->thread->bytes_assigned -= execution->payload_size;
    }
    if (execution->assigned && execution->assignment.batch->kind == KIND_COMMAND)
        group_commit_run_ended(&manager->group_commit, &execution->run, manager->scheduler.now);
    if (execution->crash_is_counted)
        store_uncount_crash(manager->store, execution->assignment.id);

    Attempt *attempt = TAKE(execution->attempt);
    Assignment *assignment = &execution->assignment;
    const Worker *worker = attempt->worker;
    const Batch *batch = assignment->batch;
    LogSubject log_subject = subject_of_attempt(attempt);
    Subject subject = {assignment->id,
                       batch ? batch->id : 0,
                       worker->pool,
                       &users_get(&manager->users, job_user(attempt->job)->uid)->storage,
                       atomic_exchange(&assignment->output_reserved, 0),
                       attempt->job->queued_at,
                       batch && batch->mode == BATCH_MAPPED};

    report.state = outcome.state;
    report.batch = batch;
    report.tries = assignment->tries;
    report.was_never_stored = execution->was_never_stored;
    report.took = execution->took;
    report.cpu_time = outcome.cpu_time;
    report.peak_memory = outcome.peak_memory;

    AttemptEnd end = scheduler_end_attempt(&manager->scheduler, attempt, report);
    if (end.disposition == DISPOSITION_REQUEUE) {
        outcome_free(&outcome);
        return;
    }
    if (end.stop_reason)
        explain_stop(&outcome, &end);
    else if (execution->lingers && end.was_signalled && !outcome.reason)
        outcome.reason = xstrdup("it left processes behind, which were stopped");
    log_outcome(manager, log_subject, &outcome, end.retry_delay);

    EndJobs write = {.outcome = outcome,
                     .attempt = assignment->attempt,
                     .files = files,
                     .retry_at =
                         end.disposition == DISPOSITION_RETRY ? usec_after(wall_now(), end.retry_delay) : 0};
    if (worker->kind == KIND_PAYLOAD) {
        reserve_room_for_result(&subject, &write.outcome);
        group_commit_result(&manager->group_commit,
                            worker->pool->prefetched > 0 || worker->pool->queue.size > MANY_QUEUED,
                            manager->scheduler.now);
        endings_add_payload(manager, write, subject, end.ran);
    } else {
        endings_add(manager, write, subject);
    }
}

void execution_finish(Execution *execution) {
    Assignment *assignment = &execution->assignment;
    Attempt *attempt = execution->attempt;

    if (!attempt)
        return; /* what a leaked worker reports is discarded */
    AttemptReport report = {.ended_unprompted = assignment->ended_unprompted,
                            .refuses_retry = assignment->refuses_retry,
                            .handler_died = assignment->under_suspicion};
    end_attempt(execution, report, TAKE(assignment->outcome),
                assignment->left_scratch_files ? FILES_HAVE_SCRATCH : FILES_SEALED);
    if (!execution->awaits_store)
        execution_free(execution);
}

void execution_abandon(Execution *execution) {
    Assignment *assignment = &execution->assignment;
    Outcome outcome = execution->lingers ? TAKE(assignment->interim) : (Outcome){.exit_code = NO_EXIT_CODE};

    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        outcome.output[stream].size = assignment->filed[stream];
    end_attempt(execution, (AttemptReport){0}, outcome, FILES_UNFLUSHED);
    if (execution->assigned)
        list_append(&execution->manager->abandoned, &execution->in_abandoned);
    else if (!execution->awaits_store)
        execution_free(execution);
}

void executions_release(Manager *manager, const WorkerThread *exited) {
    LIST_FOR_EACH(Execution, execution, &manager->abandoned, in_abandoned)
        if (execution->thread == exited) {
            list_remove(&manager->abandoned, &execution->in_abandoned);
            execution_free(execution);
        }
}

void attachments_cancel_all(Manager *manager, StopReason stop_reason) {
    LIST_FOR_EACH(Attachment, attachment, &manager->attachments, node) {
        Job *job = scheduler_find_job(&manager->scheduler, attachment->job);
        if (job)
            scheduler_cancel(&manager->scheduler, job, stop_reason);
    }
}

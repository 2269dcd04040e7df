/* The steps of an execution that are particular to commands. The write that stores a command's start also
 * reads back its arguments and its environment. */
#include "manager/commands.h"

#include "base/clock.h"

typedef struct Start {
    StartJob request;
    Execution *execution;
} Start;

static FdList take_streams(Executor *executor, JobId job) {
    LIST_FOR_EACH(Attachment, attachment, &executor->attachments, node)
        if (attachment->job == job)
            return TAKE(attachment->streams);
    return (FdList){0};
}

static void complete_command(Execution *execution) {
    Executor *executor = execution->executor;
    Assignment *assignment = &execution->assignment;
    const Worker *worker = execution->attempt->worker;

    assignment->log_max = worker->pool->limits.log_max;
    assignment->limits = worker->pool->limits.job;
    assignment->storage = &users_get(executor->users, assignment->batch->owner.uid)->storage;
    resources_add_variables(executor->scheduler, &worker->grants, &assignment->variables);
    if (assignment->batch->mode == BATCH_ATTACHED)
        assignment->streams = take_streams(executor, assignment->id);
    group_commit_run_began(&executor->group_commit, &execution->run, executor->scheduler->now);
}

static void on_start_stored(StoreRequest *request) {
    AUTO_FREE Start *self = container_of(request, Start, request.request);
    Execution *execution = self->execution;
    StartJob *start = &self->request;
    Assignment *assignment = &execution->assignment;
    List assignments = {0};

    assignment->attempt = start->attempt;
    assignment->tries = start->tries;
    assignment->batch = TAKE(start->batch);
    assignment->item = TAKE(start->item);
    if (!execution_resume(execution))
        return;
    if (assignment->batch && execution->attempt->stop_reason == STOP_NONE) {
        execution_assign(execution, &assignments);
        worker_assign(execution->thread, &assignments);
    } else {
        execution->was_never_stored = !assignment->batch;
        execution_finish(execution);
    }
}

void attachments_cancel_all(Executor *executor, StopReason stop_reason) {
    LIST_FOR_EACH(Attachment, attachment, &executor->attachments, node) {
        Job *job = scheduler_find_job(executor->scheduler, attachment->job);
        if (job)
            scheduler_cancel(executor->scheduler, job, stop_reason);
    }
}

static void request_start(Execution *execution) {
    Start *start = NEW(Start);

    *start = (Start){{.id = execution->assignment.id, .started = wall_now()}, execution};
    execution->awaits_store = true;
    group_commit_start_requested(&execution->executor->group_commit);
    store_start_job(execution->executor->store, &start->request, on_start_stored);
}

static void note_end_of_run(Execution *execution) {
    Executor *executor = execution->executor;

    group_commit_run_ended(&executor->group_commit, &execution->run, executor->scheduler->now);
}

static void store_outcome(Executor *executor, EndJobs end, EndedJob job, Usec ran) {
    (void)ran; /* the store has the start */
    outcomes_add(executor->outcomes, end, job);
}

const ExecutionKind command_execution = {
    .start = request_start,
    .assign = complete_command,
    .release = note_end_of_run,
    .store_outcome = store_outcome,
    .takes_signals = true,
};

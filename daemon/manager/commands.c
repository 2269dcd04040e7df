/* The steps of an execution that are particular to commands. The write that stores a command's start also
 * reads back its arguments and its environment. */
#include "manager/commands.h"

#include <signal.h>

#include "base/clock.h"

typedef struct Start {
    StartJob request;
    Execution *execution;
} Start;

/* The script of an --on-end does not escape the limits of the pool whose job it follows. */
static JobLimits kernel_limits_for(const Scheduler *scheduler, const Batch *batch, const Pool *pool) {
    const Pool *origin = batch->limits_of ? scheduler_find_pool(scheduler, batch->limits_of) : nullptr;
    JobLimits limits = pool->limits.job;

    if (!origin || !origin->configured)
        return limits;

    JobLimits other = origin->limits.job;
    return (JobLimits){MIN(limits.memory_max, other.memory_max), MIN(limits.cpu_max, other.cpu_max),
                       MIN(limits.tasks_max, other.tasks_max),
                       limits.nice != UNLIMITED ? limits.nice : other.nice};
}

static void complete_command(Execution *execution) {
    Executor *executor = execution->executor;
    Assignment *assignment = &execution->assignment;
    const Worker *worker = execution->attempt->worker;
    const Storage *storage = &users_get(executor->users, assignment->batch->owner.uid)->storage;

    assignment->limits.timeout = execution->attempt->timeout;
    assignment->limits.stall_timeout = execution->attempt->stall_timeout;
    assignment->limits.kill_timeout = worker->pool->limits.kill_timeout;
    assignment->limits.log_max = worker->pool->limits.log_max;
    assignment->kernel_limits = kernel_limits_for(executor->scheduler, assignment->batch, worker->pool);
    assignment->announces = pool_starts_ahead(executor->scheduler, worker->pool);
    assignment->quota = storage->output;
    assignment->quota_index = storage->output_index;
    resources_add_variables(executor->scheduler, &worker->grants, &assignment->variables);
    grants_to_words(&worker->grants, &assignment->memo);
    if (assignment->batch->mode == BATCH_ATTACHED)
        assignment->streams = attachments_take_streams(executor->attachments, assignment->id);
    group_commit_run_began(&executor->group_commit, &execution->run, executor->scheduler->now);
}

static void on_start_stored(StoreRequest *request) {
    AUTO_FREE Start *self = container_of(request, Start, request.request);
    Execution *execution = self->execution;
    StartJob *start = &self->request;
    Assignment *assignment = &execution->assignment;
    List assignments = {};

    assignment->attempt = start->attempt;
    assignment->tries = start->tries;
    assignment->batch = TAKE(start->batch);
    assignment->item = TAKE(start->item);
    assignment->position = start->position;
    if (!execution_resume(execution))
        return;
    if (assignment->batch && execution->attempt->stop_reason == STOP_NONE && !execution->attempt->is_paused) {
        execution_assign(execution, &assignments);
        worker_assign(execution->thread, &assignments);
    } else {
        execution->was_never_stored = !assignment->batch;
        assignment->was_declined =
            assignment->is_ahead || (assignment->batch && !execution->attempt->stop_reason);
        execution_finish(execution);
    }
}

void command_adopt(Executor *executor, Attempt *attempt, const UnfinishedSpan *span,
                   const RunnerReport *report) {
    Execution *execution = execution_new(executor, attempt, &command_execution);
    Assignment *assignment = &execution->assignment;
    List assignments = {};

    assignment->is_adopted = true;
    assignment->attempt = span->attempts;
    assignment->tries = span->tries;
    assignment->batch = batch_ref(span->whole);
    assignment->item = xstrdup(span->item);
    assignment->position = span->position;
    assignment->pid = report->pid;
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        assignment->filed[stream] = report->filed[stream];
    execution->has_old_runner = report->version < FIRST_PROTOCOL_WITH_UPDATE;
    execution_assign(execution, &assignments);
    worker_assign(execution->thread, &assignments);
    command_update(
        attempt->job); /* the last daemon may have stored a change and not sent it, or the reverse */
}

void command_update(const Job *job) {
    Assignment *assignment = job_assignment(job);

    if (assignment && !execution_of(assignment)->has_old_runner)
        worker_signal(execution_of(assignment)->thread,
                      (Signal){job->id, attempt_is_frozen(job->attempt) ? SIGSTOP : SIGCONT, SIGNAL_UPDATE,
                               .timeout = job->attempt->timeout});
}

bool commands_are_with_runners(const Scheduler *scheduler) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        FOR_EACH_ATTEMPT(attempt, pool)
            if (!attempt->execution || !attempt->execution->assignment.is_with_runner)
                return false;
    return true;
}

/* A worker with a long job will not ask for a start soon. */
static size_t count_quick_workers(const Pool *pool, Usec now) {
    size_t count = 0;

    FOR_EACH_ATTEMPT(attempt, pool)
        count += attempt->stage != ATTEMPT_PREFETCHED && now - attempt->started < START_AHEAD_HOLD;
    return count;
}

static void request_start(Execution *execution) {
    Executor *executor = execution->executor;
    Start *start = NEW(Start);

    *start = (Start){{.id = execution->assignment.id, .started = wall_now()}, execution};
    execution->awaited_writes++;
    execution->assignment.is_ahead = execution->attempt->stage == ATTEMPT_PREFETCHED;
    if (execution->assignment.is_ahead)
        group_commit_start_ahead_requested(
            &executor->group_commit,
            count_quick_workers(execution->attempt->worker->pool, executor->scheduler->now),
            executor->scheduler->now);
    else
        group_commit_start_requested(&executor->group_commit);
    store_start_job(executor->store, &start->request, on_start_stored);
}

static void note_end_of_run(Execution *execution) {
    Executor *executor = execution->executor;

    group_commit_run_ended(&executor->group_commit, &execution->run,
                           executor->scheduler->now - execution->attempt->started);
    LIST_FOR_EACH(Attempt, next, &execution->attempt->worker->attempts, in_worker)
        if (next != execution->attempt && next->execution)
            group_commit_next_is_due(&executor->group_commit, next->execution->assigned,
                                     executor->scheduler->now);
}

static void store_outcome(Executor *executor, EndJobs end, EndedJob job, Usec ran) {
    observers_tell_run(executor->outcomes->observers, job.batch, job.job, ran);
    outcomes_add(executor->outcomes, end, job);
}

const ExecutionKind command_execution = {
    .start = request_start,
    .assign = complete_command,
    .release = note_end_of_run,
    .store_outcome = store_outcome,
    .takes_signals = true,
};

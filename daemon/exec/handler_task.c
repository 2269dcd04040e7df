/* The task that passes payloads to a handler, which is one long-lived process. The task ends when that
 * process does, and the jobs that it has not handed back by then return to the queue. */
#include "base/activity.h"
#include "base/clock.h"
#include "base/pipe.h"
#include "exec/channel.h"
#include "exec/handler_log.h"
#include "exec/sandbox.h"

/* Indexes into the polled descriptors. */
enum {
    SANDBOX_SLOTS,
    CHANNEL_SLOTS = SANDBOX_SLOTS + SANDBOX_FDS,
    LOG_SLOT = CHANNEL_SLOTS + CHANNEL_FDS,
};

static const Usec FIRST_OUTPUT_DELAY = 2 * SECOND, DISK_POLL_INTERVAL = 5 * MSEC;

typedef struct HandlerTask {
    Task task;
    Sandbox sandbox;
    Channel channel;
    HandlerLog log;
    Activity activity;
    bool ending;
    Assignment *stopped; /* the job that the handler was signalled to stop, or NULL */
} HandlerTask;

static Assignment *current_job(const HandlerTask *self) {
    return LIST_FIRST(&self->channel.unanswered, Assignment, node);
}

static void begin_ending(HandlerTask *self) {
    if (!self->ending)
        worker_report(self->task.worker, REPORT_BROKEN, NULL);
    self->ending = true;
}

static void report_answers(HandlerTask *self) {
    Channel *channel = &self->channel;

    if (channel->ready && self->task.worker->handler && !self->task.ready) {
        worker_report_ready(self->task.worker);
        handler_log_release(&self->log);
    }
    if (channel->answered.size > 0) {
        worker_hand_back(self->task.worker, &channel->answered, TAKE(channel->took));
        self->activity.look_at = 0;
    }
    if (channel->protocol_error || channel->answers < 0)
        begin_ending(self);
}

/* If the handler broke the protocol, or closed its pipe and had to be signalled, that is given as the
 * reason instead of the signal. */
static void describe_end(HandlerTask *self, Outcome *outcome) {
    const Channel *channel = &self->channel;
    const RunnerReport *report = &self->sandbox.report;
    const Outcome *own = &report->outcome;
    bool closed_answers = report->signalled && !self->sandbox.lost && channel->answers < 0;

    *outcome = (Outcome){JOB_FAILED, NO_EXIT_CODE};
    if (channel->protocol_error || closed_answers)
        outcome->reason = xasprintf("its handler %s", channel->protocol_error ? channel->protocol_error
                                                                              : "closed descriptor 4");
    else if (report->unstarted || self->sandbox.lost)
        outcome->reason = xasprintf("its handler %s (%s)",
                                    self->sandbox.lost ? "was ended" : "could not be run", own->reason);
    else
        outcome->reason = xasprintf("its handler %s%s", own->signal ? "was " : "",
                                    own->exit_code == 0 ? "exited with 0" : own->reason);
    outcome->handler_log = handler_log_finish(&self->log);
}

static void finish(HandlerTask *self) {
    Assignment *blamed = self->stopped ? self->stopped : channel_job_to_blame(&self->channel);
    Outcome *last = &self->task.last_outcome;
    List list = {0};

    begin_ending(self);
    describe_end(self, last);
    self->task.over = true;
    if (!self->stopped)
        LIST_FOR_EACH(Assignment, assignment, &self->channel.unanswered, node)
            assignment->under_suspicion = true;
    if (!blamed)
        return;
    blamed->outcome = outcome_copy(last);
    if (self->stopped)
        free_and_clear(&last->reason); /* the job's stop reason already explains it */
    list_append(&list, list_pop(&self->channel.unanswered));
    worker_hand_back(self->task.worker, &list, 0);
}

static bool launch(HandlerTask *self, const TaskSpec *spec) {
    const Identity *owner = &spec->program.owner;
    CLEANUP(fdlist_close) FdList ours = {0};
    StartFailure failure = sandbox_admit(&self->sandbox, owner, 0);
    int r = channel_open(&self->channel, owner, &ours);

    if (r == 0)
        r = pipe_for(owner->uid, owner->gid, PIPE_FROM_THEM, &self->log.pipe, &ours);
    int jobs = ours.fds[0], answers = ours.fds[1], log = ours.fds[2];
    Launch launch = {
        .request = {.kernel_limits = spec->limits, .limits = {NEVER, NEVER, NEVER, NEVER}, .umask = 022},
        .arguments = &spec->program.arguments,
        .environment = &spec->program.environment,
        .variables = &spec->variables,
        .directory = spec->program.directory,
        .descriptors = {{self->task.worker->context->null_device, log, log, jobs, answers}, 5}};
    return sandbox_launch(&self->sandbox, &launch, r < 0 ? (StartFailure){STEP_CLONE, -r} : failure);
}

static int open_task(WorkerThread *worker, Task **task) {
    const TaskSpec *spec = &worker->spec;
    AUTO_FREE HandlerTask *self = NEW(HandlerTask);
    int r = sandbox_open(&self->sandbox, worker, REQUEST_SERVE_HANDLER);

    if (r < 0)
        return r;
    self->task.worker = worker;
    self->log = (HandlerLog){-1,
                             {worker->pool, worker->name},
                             spec->log_limit,
                             spec->has_failed_before ? NEVER : monotonic_now() + FIRST_OUTPUT_DELAY};
    if (!launch(self, spec))
        finish(self);
    *task = &TAKE(self)->task;
    return 0;
}

static void close_task(Task *task) {
    HandlerTask *self = container_of(task, HandlerTask, task);

    channel_close(&self->channel);
    sandbox_close(&self->sandbox);
    close_fd(&self->log.pipe);
    buffer_free(&self->log.tail);
    free(self);
}

static void start(Task *task, List *assignments) {
    HandlerTask *self = container_of(task, HandlerTask, task);

    if (!self->ending)
        channel_send(&self->channel, assignments);
}

static void dismiss(Task *task) {
    HandlerTask *self = container_of(task, HandlerTask, task);

    self->ending = true;
    close_fd(&self->channel.jobs);
}

/* If the handler has just answered the job, it is not signalled. */
static void send_signal(Task *task, Signal signal) {
    HandlerTask *self = container_of(task, HandlerTask, task);

    if (signal.job && !self->ending) {
        channel_read(&self->channel);
        report_answers(self);
        if (!current_job(self) || current_job(self)->id != signal.job)
            return;
        self->stopped = current_job(self);
        self->channel.ignored = true;
        begin_ending(self);
        close_fd(&self->channel.jobs);
    }
    sandbox_signal(&self->sandbox, signal);
}

static Usec prepare(Task *task, struct pollfd fds[TASK_FDS_MAX]) {
    HandlerTask *self = container_of(task, HandlerTask, task);
    const Assignment *assignment = current_job(self);
    Usec due = channel_prepare(&self->channel, &fds[CHANNEL_SLOTS]);

    if (*task->worker->spec.unstored_results > UNSTORED_RESULTS_MAX && due == NEVER) {
        fds[CHANNEL_SLOTS + ANSWERS_SLOT].fd = -1;
        due = monotonic_now() + DISK_POLL_INTERVAL;
    }
    Usec sandbox_due = sandbox_prepare(&self->sandbox, &fds[SANDBOX_SLOTS]);
    due = MIN(due, sandbox_due);
    fds[LOG_SLOT].fd = self->log.pipe;
    if (assignment && !self->activity.look_at)
        self->activity.look_at = monotonic_now() + assignment->limits.activity_interval;
    return MIN(MIN(due, assignment ? self->activity.look_at : NEVER),
               self->log.held_until ? self->log.held_until : NEVER);
}

static void proceed(Task *task, const struct pollfd fds[TASK_FDS_MAX]) {
    HandlerTask *self = container_of(task, HandlerTask, task);
    bool printed = fds[LOG_SLOT].revents && handler_log_read(&self->log);
    SandboxEvent event = sandbox_proceed(&self->sandbox, &fds[SANDBOX_SLOTS]);

    if (event != SANDBOX_QUIET)
        task->worker->handler = self->sandbox.report.pid;
    if (self->log.held_until && monotonic_now() >= self->log.held_until)
        handler_log_release(&self->log);
    if (current_job(self) && (activity_look(&self->activity, self->sandbox.runner.pid,
                                            current_job(self)->limits.activity_interval) ||
                              printed))
        current_job(self)->active_at = monotonic_now();
    channel_proceed(&self->channel, &fds[CHANNEL_SLOTS]);
    if (event >= SANDBOX_LINGERING)
        channel_read(&self->channel);
    report_answers(self);
    if (event == SANDBOX_LINGERING)
        begin_ending(self);
    else if (event == SANDBOX_ENDED)
        finish(self);
}

const TaskKind handler_task = {
    .open = open_task,
    .close = close_task,
    .start = start,
    .signal = send_signal,
    .dismiss = dismiss,
    .prepare = prepare,
    .proceed = proceed,
};

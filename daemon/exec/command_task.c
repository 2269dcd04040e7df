/* The task that runs a job's arguments as a process, one job at a time. */
#include <inttypes.h>

#include "core/command.h"
#include "exec/activity.h"
#include "exec/capture.h"
#include "exec/sandbox.h"

/* Indexes into the polled descriptors. The output pipes come first. */
enum {
    SANDBOX_SLOTS = STREAM_COUNT
};

typedef struct CommandTask {
    Task task;
    Sandbox sandbox;
    Assignment *assignment; /* NULL while idle */
    Capture capture;
    Activity activity;
} CommandTask;

static int open_task(WorkerThread *worker, Task **task) {
    AUTO_FREE CommandTask *self = NEW(CommandTask);

    self->task.worker = worker;
    int r = sandbox_open(&self->sandbox, worker);
    if (r < 0)
        return r;
    *task = &TAKE(self)->task;
    worker_report_ready(worker);
    return 0;
}

static void close_task(Task *task) {
    CommandTask *self = container_of(task, CommandTask, task);

    if (self->assignment)
        capture_drop(&self->capture);
    sandbox_close(&self->sandbox);
    free(self);
}

static void finish(CommandTask *self) {
    Assignment *assignment = TAKE(self->assignment);
    List list = {0};

    assignment->ended_unprompted = self->sandbox.reply.pid && !self->sandbox.reply.signalled;
    sandbox_conclude(&self->sandbox, &assignment->outcome);
    capture_finish(&self->capture);
    list_append(&list, &assignment->node);
    worker_hand_back(self->task.worker, &list, 0);
}

static StartFailure launch(CommandTask *self) {
    Assignment *assignment = self->assignment;
    AUTO_WORDS Words variables = {0};
    FdList streams = assignment->streams;
    StartFailure failure = sandbox_admit(&self->sandbox, &assignment->batch->owner, assignment->batch->id);

    if (failure.step != STEP_NONE)
        return failure;
    assignment->user_name = xstrdup(self->sandbox.user_name);
    if (assignment->batch->mode != BATCH_ATTACHED) {
        streams = (FdList){{self->task.worker->context->null_device}, 1};
        int r = capture_open(&self->capture, &streams);
        if (r < 0)
            return (StartFailure){STEP_CLONE, -r};
    }
    words_printf(&variables, "WPD_JOB_ID=%" PRId64, assignment->id);
    words_printf(&variables, "WPD_ATTEMPT=%d", assignment->attempt);
    words_add_all(&variables, &assignment->variables);

    const Batch *batch = assignment->batch;
    AUTO_FREE char *output = command_output_path(batch, assignment->id);
    bool output_is_its_own = output && (batch->mode != BATCH_MAPPED || strstr(batch->output, ID_PLACEHOLDER));
    AUTO_WORDS Words arguments = {0};
    template_expand(&arguments, batch_template(batch), assignment->item);
    return sandbox_launch(&self->sandbox,
                          &(Launch){.arguments = &arguments,
                                    .environment = &batch->environment,
                                    .variables = &variables,
                                    .directory = batch->directory,
                                    .umask = batch->umask,
                                    .output = output,
                                    .truncates_output = output_is_its_own && assignment->attempt == 1,
                                    .streams = streams,
                                    .limits = assignment->limits});
}

static void start(Task *task, List *assignments) {
    CommandTask *self = container_of(task, CommandTask, task);
    Assignment *assignment = self->assignment = container_of(list_pop(assignments), Assignment, node);

    self->activity = (Activity){.look_at = assignment->active_at + assignment->activity_interval};
    capture_init(&self->capture, assignment, task->worker->context->output_directory);
    self->sandbox.reply = (RunnerReply){.failure = launch(self)};
    fdlist_close(&assignment->streams);
    if (self->sandbox.reply.failure.step != STEP_NONE)
        finish(self);
}

static void send_signal(Task *task, JobId job, int signal, SignalReach reach) {
    CommandTask *self = container_of(task, CommandTask, task);

    if (self->assignment && self->assignment->id == job)
        sandbox_signal(&self->sandbox, signal, reach);
}

static void dismiss(Task *task) {
    task->over = true;
}

static Usec prepare(Task *task, struct pollfd fds[TASK_FDS_MAX]) {
    const CommandTask *self = container_of(task, CommandTask, task);
    Usec sandbox_due = sandbox_prepare(&self->sandbox, &fds[SANDBOX_SLOTS]);

    if (!self->assignment)
        return NEVER;
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        fds[stream].fd = self->capture.streams[stream].pipe;
    return MIN(sandbox_due, MIN(self->capture.spill_at, self->activity.look_at));
}

static void copy_output(CommandTask *self, const struct pollfd fds[TASK_FDS_MAX]) {
    bool grown = false;

    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        if (fds[stream].revents)
            grown |= capture_read(&self->capture, stream);
    grown |= capture_spill_if_due(&self->capture);
    if (grown && !atomic_exchange(&self->assignment->output_reported, true))
        worker_report(self->task.worker, REPORT_OUTPUT, self->assignment);
}

static void proceed(Task *task, const struct pollfd fds[TASK_FDS_MAX]) {
    CommandTask *self = container_of(task, CommandTask, task);
    Assignment *assignment = self->assignment;
    SandboxEvent event = sandbox_proceed(&self->sandbox, &fds[SANDBOX_SLOTS]);

    if (!assignment)
        return;
    copy_output(self, fds);
    activity_watch(&self->activity, assignment, self->sandbox.runner.pid,
                   fds[STREAM_OUT].revents || fds[STREAM_ERR].revents);
    if (event == SANDBOX_STARTED) {
        assignment->pid = self->sandbox.reply.pid;
    } else if (event == SANDBOX_LINGERING) {
        sandbox_describe(&self->sandbox, &assignment->interim);
        worker_report(task->worker, REPORT_LINGERING, assignment);
    } else if (event == SANDBOX_ENDED) {
        finish(self);
    }
}

const TaskKind command_task = {
    .open = open_task,
    .close = close_task,
    .start = start,
    .signal = send_signal,
    .dismiss = dismiss,
    .prepare = prepare,
    .proceed = proceed,
};

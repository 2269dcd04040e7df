/* The task that runs a job's arguments as a process, one job at a time. */
#include <inttypes.h>

#include "core/command.h"
#include "exec/activity.h"
#include "exec/capture.h"
#include "exec/cell.h"

/* Among the polled descriptors, after the pipes. */
enum {
    CELL_SLOTS = STREAM_COUNT
};

typedef struct CommandTask {
    Task task;
    Cell cell;
    Assignment *assignment; /* NULL while idle */
    Capture capture;
    Activity activity;
} CommandTask;

static int open_task(WorkerThread *worker, Task **task) {
    AUTO_FREE CommandTask *self = NEW(CommandTask);

    self->task.worker = worker;
    int r = cell_open(&self->cell, worker);
    if (r < 0)
        return r;
    *task = &TAKE(self)->task;
    worker_report_ready(worker);
    return 0;
}

static void close_task(Task *task) {
    CommandTask *self = OWNER(task, CommandTask, task);

    if (self->assignment)
        capture_drop(&self->capture);
    cell_close(&self->cell);
    free(self);
}

static void finish(CommandTask *self) {
    Assignment *assignment = TAKE(self->assignment);
    List list = {0};

    assignment->ended_unprompted = self->cell.news.pid && !self->cell.news.signalled;
    cell_conclude(&self->cell, &assignment->outcome);
    capture_finish(&self->capture);
    list_append(&list, &assignment->node);
    worker_hand_back(self->task.worker, &list, 0);
}

static StartFailure launch(CommandTask *self) {
    Assignment *assignment = self->assignment;
    AUTO_BUFFER Buffer variables = {0};
    FdList streams = assignment->streams;
    StartFailure failure = cell_admit(&self->cell, assignment->batch);

    if (failure.step != STEP_NONE)
        return failure;
    assignment->user_name = xstrdup(self->cell.user_name);
    if (assignment->batch->kind != BATCH_ATTACHED) {
        streams = (FdList){{self->task.worker->site->null_device}, 1};
        int r = capture_open(&self->capture, &streams);
        if (r < 0)
            return (StartFailure){STEP_CLONE, -r};
    }
    buffer_printf(&variables, "WPD_JOB_ID=%" PRId64 "%cWPD_ATTEMPT=%d%c", assignment->id, 0,
                  assignment->attempt, 0);
    buffer_add(&variables, assignment->variables.data, assignment->variables.size);

    const Batch *batch = assignment->batch;
    AUTO_FREE char *output = command_output_path(batch, assignment->id);
    bool output_is_its_own = output && (batch->kind != BATCH_MAPPED || strstr(batch->output, ID_PLACEHOLDER));
    return cell_launch(&self->cell, &(Launch){batch, assignment->item, output,
                                              output_is_its_own && assignment->attempt == 1, &variables,
                                              streams, assignment->limits});
}

static void start(Task *task, List *assignments) {
    CommandTask *self = OWNER(task, CommandTask, task);
    Assignment *assignment = self->assignment = OWNER(list_pop(assignments), Assignment, node);

    self->activity = (Activity){.look_at = assignment->active_at + assignment->activity_interval};
    capture_init(&self->capture, assignment, task->worker->site->output_directory);
    self->cell.news = (News){.failure = launch(self)};
    fdlist_close(&assignment->streams);
    if (self->cell.news.failure.step != STEP_NONE)
        finish(self);
}

static void send_signal(Task *task, JobId job, int signal, SignalReach reach) {
    CommandTask *self = OWNER(task, CommandTask, task);

    if (self->assignment && self->assignment->id == job)
        cell_signal(&self->cell, signal, reach);
}

static void dismiss(Task *task) {
    task->over = true;
}

static Usec prepare(Task *task, struct pollfd fds[TASK_FDS_MAX]) {
    const CommandTask *self = OWNER(task, CommandTask, task);
    Usec cell_due = cell_prepare(&self->cell, &fds[CELL_SLOTS]);

    if (!self->assignment)
        return NEVER;
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        fds[stream].fd = self->capture.streams[stream].pipe;
    return MIN(cell_due, MIN(self->capture.spill_at, self->activity.look_at));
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
    CommandTask *self = OWNER(task, CommandTask, task);
    Assignment *assignment = self->assignment;
    CellEvent event = cell_proceed(&self->cell, &fds[CELL_SLOTS]);

    if (!assignment)
        return;
    copy_output(self, fds);
    activity_watch(&self->activity, assignment, self->cell.runner.pid,
                   fds[STREAM_OUT].revents || fds[STREAM_ERR].revents);
    if (event == CELL_STARTED) {
        assignment->pid = self->cell.news.pid;
    } else if (event == CELL_LINGERING) {
        cell_describe(&self->cell, &assignment->interim);
        worker_report(task->worker, REPORT_LINGERING, assignment);
    } else if (event == CELL_ENDED) {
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

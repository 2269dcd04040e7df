/* The task that runs a job's arguments as a process, one job at a time. */
#include <inttypes.h>

#include "core/command.h"
#include "exec/capture.h"
#include "exec/ending.h"
#include "exec/runner.h"
#include "exec/strays.h"
#include "exec/worker.h"

enum {
    RUNNER_SLOT = STREAM_COUNT /* among the polled descriptors, after the pipes */
};

typedef struct CommandTask {
    Task task;
    Runner runner;
    Assignment *assignment; /* NULL while idle */
    Buffer words;           /* as sent to the runner */
    Capture capture;
} CommandTask;

static int open_task(WorkerThread *worker, Task **task) {
    AUTO_FREE CommandTask *self = NEW(CommandTask);

    self->task.worker = worker;
    int r = runner_start(&self->runner, worker->site);
    if (r == 0)
        *task = &TAKE(self)->task;
    return r;
}

static void close_task(Task *task) {
    CommandTask *self = OWNER(task, CommandTask, task);

    runner_stop(&self->runner);
    buffer_free(&self->words);
    free(self);
}

static void hand_back(CommandTask *self) {
    capture_finish(&self->capture);
    buffer_free(&self->words);
    worker_report(self->task.worker, REPORT_FINISHED, TAKE(self->assignment));
}

static void finish(CommandTask *self, const News *news) {
    const char *directory = buffer_text(&self->words), *program = directory + strlen(directory) + 1;

    describe_ending(&self->assignment->outcome, news, program, directory);
    hand_back(self);
}

static bool is_set_by_wpd(const char *variable) {
    return starts_with(variable, "WPD_JOB_ID=") || starts_with(variable, "WPD_ATTEMPT=") ||
           starts_with(variable, "WPD_POOL=") || starts_with(variable, "WPD_SOCKET=");
}

static Order compose_order(CommandTask *self) {
    const Assignment *assignment = self->assignment;
    const Batch *batch = assignment->batch;
    Order order = {.kind = ORDER_START, .umask = batch->umask};

    buffer_add_word(&self->words, batch->directory);
    command_add_arguments(&self->words, batch, assignment->item);
    FOR_EACH_WORD(word, &self->words)
        order.argument_count += word != self->words.data;
    FOR_EACH_WORD(variable, &batch->environment)
        if (!is_set_by_wpd(variable))
            buffer_add_word(&self->words, variable);
    buffer_printf(&self->words, "WPD_JOB_ID=%" PRId64 "%cWPD_ATTEMPT=%d%cWPD_POOL=%s%cWPD_SOCKET=%s%c",
                  assignment->id, 0, assignment->attempt, 0, batch->pool, 0,
                  self->task.worker->site->socket_path, 0);
    return order;
}

static int open_streams(CommandTask *self, FdList *streams) {
    if (self->assignment->batch->kind == BATCH_ATTACHED) {
        *streams = self->assignment->streams;
        return 0;
    }
    streams->fds[streams->count++] = self->task.worker->site->null_device;
    return capture_open(&self->capture, streams);
}

static int launch(CommandTask *self) {
    FdList streams = {0};
    Order order = compose_order(self);

    int r = open_streams(self, &streams);
    if (r < 0)
        return r;
    if (self->runner.pid && runner_launch(&self->runner, order, &self->words, &streams) == 0)
        return 0;

    /* The runner was killed while it was idle. It never had the whole order, so nothing starts twice. */
    runner_stop(&self->runner);
    r = runner_start(&self->runner, self->task.worker->site);
    return r < 0 ? r : runner_launch(&self->runner, order, &self->words, &streams);
}

static void start(Task *task, Assignment *assignment) {
    CommandTask *self = OWNER(task, CommandTask, task);

    self->assignment = assignment;
    capture_init(&self->capture, assignment, task->worker->site->output_directory);
    int r = launch(self);
    fdlist_close(&assignment->streams);
    if (r < 0)
        finish(self, &(News){.failure = {STEP_CLONE, -r}});
}

static void send_signal(Task *task, JobId job, int signal, SignalReach reach) {
    CommandTask *self = OWNER(task, CommandTask, task);

    if (self->assignment && self->assignment->id == job)
        runner_order(
            &self->runner,
            (Order){.kind = reach == REACH_ALL ? ORDER_SIGNAL_ALL : ORDER_SIGNAL_GROUP, .signal = signal});
}

static Usec prepare(Task *task, struct pollfd fds[TASK_FDS_MAX]) {
    const CommandTask *self = OWNER(task, CommandTask, task);

    if (self->runner.pid)
        fds[RUNNER_SLOT].fd = self->runner.socket;
    if (!self->assignment)
        return NEVER;
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        fds[stream].fd = self->capture.streams[stream].pipe;
    return self->capture.spill_at;
}

static void lose_runner(CommandTask *self) {
    AUTO_IDSET IdSet jobs = {0};

    runner_stop(&self->runner);
    if (!self->assignment)
        return;
    idset_add(&jobs, self->assignment->id);
    kill_strays(self->task.worker->site->socket_path, &jobs);
    self->assignment->outcome.state = JOB_FAILED;
    self->assignment->outcome.reason =
        xstrdup("the process that watched over it (" RUNNER_PROGRAM ") was killed");
    hand_back(self);
}

static void hear_news(CommandTask *self) {
    News news;

    if (runner_read_news(&self->runner, &news) < 0 || !self->assignment)
        lose_runner(self);
    else if (news.kind == NEWS_STARTED)
        self->assignment->pid = news.pid;
    else if (news.kind == NEWS_LINGERING)
        worker_report(self->task.worker, REPORT_LINGERING, self->assignment);
    else
        finish(self, &news);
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

    if (self->assignment)
        copy_output(self, fds);
    if (fds[RUNNER_SLOT].revents)
        hear_news(self);
}

const TaskKind command_task = {
    .open = open_task,
    .close = close_task,
    .start = start,
    .signal = send_signal,
    .prepare = prepare,
    .proceed = proceed,
};

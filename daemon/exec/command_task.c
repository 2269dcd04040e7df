/* The task that runs a job's arguments as a process, one job at a time. */
#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "core/command.h"
#include "exec/activity.h"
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
    Activity activity;
} CommandTask;

static int replace_runner(CommandTask *self) {
    WorkerThread *worker = self->task.worker;

    runner_stop(&self->runner);
    int r = runner_start(&self->runner, worker->site);
    worker->runner = self->runner.pid;
    return r;
}

static int open_task(WorkerThread *worker, Task **task) {
    AUTO_FREE CommandTask *self = NEW(CommandTask);

    self->task.worker = worker;
    int r = replace_runner(self);
    if (r == 0)
        *task = &TAKE(self)->task;
    return r;
}

static void close_task(Task *task) {
    CommandTask *self = OWNER(task, CommandTask, task);

    if (self->assignment)
        capture_drop(&self->capture);
    runner_stop(&self->runner);
    task->worker->runner = 0;
    buffer_free(&self->words);
    free(self);
}

static void hand_back(CommandTask *self) {
    capture_finish(&self->capture);
    buffer_free(&self->words);
    worker_report(self->task.worker, REPORT_FINISHED, TAKE(self->assignment));
}

static void describe(const CommandTask *self, const News *news, Outcome *outcome) {
    const char *directory = buffer_text(&self->words), *program = directory + strlen(directory) + 1;

    describe_ending(outcome, news, program, directory);
}

static void finish(CommandTask *self, const News *news) {
    describe(self, news, &self->assignment->outcome);
    self->assignment->ended_unprompted = news->pid && !news->signalled;
    hand_back(self);
}

static bool is_replaced(const char *variable, const Buffer *replacements) {
    size_t name_and_equals = strcspn(variable, "=") + 1;

    FOR_EACH_WORD(replacement, replacements)
        if (replacement[0] == variable[0] && strncmp(replacement, variable, name_and_equals) == 0)
            return true;
    return false;
}

static Order compose_order(CommandTask *self) {
    const Assignment *assignment = self->assignment;
    const Batch *batch = assignment->batch;
    Order order = {.kind = ORDER_START, .umask = batch->umask};
    AUTO_BUFFER Buffer ours = {0};

    buffer_add_word(&self->words, batch->directory);
    command_add_arguments(&self->words, batch, assignment->item);
    FOR_EACH_WORD(word, &self->words)
        order.argument_count += word != self->words.data;

    buffer_printf(&ours, "WPD_JOB_ID=%" PRId64 "%cWPD_ATTEMPT=%d%cWPD_POOL=%s%cWPD_SOCKET=%s%c",
                  assignment->id, 0, assignment->attempt, 0, batch->pool, 0,
                  self->task.worker->site->socket_path, 0);
    buffer_add(&ours, assignment->variables.data, assignment->variables.size);
    FOR_EACH_WORD(variable, &batch->environment)
        if (!is_replaced(variable, &ours))
            buffer_add_word(&self->words, variable);
    buffer_add(&self->words, ours.data, ours.size);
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
    r = replace_runner(self);
    return r < 0 ? r : runner_launch(&self->runner, order, &self->words, &streams);
}

static void start(Task *task, Assignment *assignment) {
    CommandTask *self = OWNER(task, CommandTask, task);

    self->assignment = assignment;
    self->activity = (Activity){.look_at = assignment->active_at + assignment->activity_interval};
    capture_init(&self->capture, assignment, task->worker->site->output_directory);
    int r = launch(self);
    fdlist_close(&assignment->streams);
    if (r < 0)
        finish(self, &(News){.failure = {STEP_CLONE, -r}});
}

static void send_signal(Task *task, JobId job, int signal, SignalReach reach) {
    CommandTask *self = OWNER(task, CommandTask, task);

    if (!self->assignment || self->assignment->id != job)
        return;
    kill(self->runner.pid, SIGCONT); /* in case the job has stopped it */
    runner_order(&self->runner, (Order){.kind = reach == REACH_ALL ? ORDER_SIGNAL_ALL : ORDER_SIGNAL_GROUP,
                                        .signal = signal});
}

static Usec prepare(Task *task, struct pollfd fds[TASK_FDS_MAX]) {
    const CommandTask *self = OWNER(task, CommandTask, task);

    if (self->runner.pid)
        fds[RUNNER_SLOT].fd = self->runner.socket;
    if (!self->assignment)
        return NEVER;
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        fds[stream].fd = self->capture.streams[stream].pipe;
    return MIN(self->capture.spill_at, self->activity.look_at);
}

static void lose_runner(CommandTask *self) {
    runner_stop(&self->runner);
    self->task.worker->runner = 0;
    if (!self->assignment)
        return;
    kill_adopted(self->task.worker->site->runner_program);
    self->assignment->outcome.state = JOB_FAILED;
    self->assignment->outcome.reason =
        xstrdup("the process that watched over it (" RUNNER_PROGRAM ") was killed");
    hand_back(self);
}

static void hear_news(CommandTask *self) {
    News news;

    if (runner_read_news(&self->runner, &news) < 0 || !self->assignment) {
        lose_runner(self);
    } else if (news.kind == NEWS_STARTED) {
        self->assignment->pid = news.pid;
    } else if (news.kind == NEWS_LINGERING) {
        describe(self, &news, &self->assignment->interim);
        worker_report(self->task.worker, REPORT_LINGERING, self->assignment);
    } else {
        finish(self, &news);
    }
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

static void watch_activity(CommandTask *self, bool printed) {
    Usec now = monotonic_now();

    if (printed || (now >= self->activity.look_at && activity_look(&self->activity, self->runner.pid)))
        self->assignment->active_at = now;
    if (now >= self->activity.look_at)
        self->activity.look_at = now + self->assignment->activity_interval;
}

static void proceed(Task *task, const struct pollfd fds[TASK_FDS_MAX]) {
    CommandTask *self = OWNER(task, CommandTask, task);

    if (self->assignment) {
        copy_output(self, fds);
        watch_activity(self, fds[STREAM_OUT].revents || fds[STREAM_ERR].revents);
    }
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

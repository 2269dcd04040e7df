/* The task that runs a job's arguments as a process, one job at a time. */
#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "core/command.h"
#include "exec/activity.h"
#include "exec/capture.h"
#include "exec/cell.h"
#include "exec/ending.h"

/* Among the polled descriptors, after the pipes. */
enum {
    RUNNER_SLOT = STREAM_COUNT,
    ALARM_SLOT,
};

typedef struct CommandTask {
    Task task;
    Cell cell;
    Assignment *assignment; /* NULL while idle */
    Buffer words;           /* as sent to the runner */
    Capture capture;
    Activity activity;
    News news;          /* the latest */
    bool runner_doomed; /* it was killed along with the job */
} CommandTask;

static int open_task(WorkerThread *worker, Task **task) {
    AUTO_FREE CommandTask *self = NEW(CommandTask);

    self->task.worker = worker;
    int r = cell_open(&self->cell, worker);
    if (r == 0)
        *task = &TAKE(self)->task;
    return r;
}

static void close_task(Task *task) {
    CommandTask *self = OWNER(task, CommandTask, task);

    if (self->assignment)
        capture_drop(&self->capture);
    cell_close(&self->cell);
    buffer_free(&self->words);
    free(self);
}

static void hand_back(CommandTask *self) {
    cgroup_account(&self->cell.cgroup, &self->assignment->outcome);
    capture_finish(&self->capture);
    buffer_free(&self->words);
    worker_report(self->task.worker, REPORT_FINISHED, TAKE(self->assignment));
}

static void describe(const CommandTask *self, Outcome *outcome) {
    const char *directory = buffer_text(&self->words), *program = directory + strlen(directory) + 1;

    describe_ending(outcome, &self->news, program, directory);
}

static void finish(CommandTask *self) {
    describe(self, &self->assignment->outcome);
    self->assignment->ended_unprompted = self->news.pid && !self->news.signalled;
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

static StartFailure launch(CommandTask *self) {
    Assignment *assignment = self->assignment;
    Order order = compose_order(self);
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
    return cell_launch(&self->cell, order, &self->words, &streams, assignment->limits);
}

static void start(Task *task, Assignment *assignment) {
    CommandTask *self = OWNER(task, CommandTask, task);

    self->assignment = assignment;
    self->activity = (Activity){.look_at = assignment->active_at + assignment->activity_interval};
    self->runner_doomed = false;
    capture_init(&self->capture, assignment, task->worker->site->output_directory);
    self->news = (News){.failure = launch(self)};
    fdlist_close(&assignment->streams);
    if (self->news.failure.step != STEP_NONE)
        finish(self);
}

static void send_signal(Task *task, JobId job, int signal, SignalReach reach) {
    CommandTask *self = OWNER(task, CommandTask, task);

    if (self->assignment && self->assignment->id == job)
        self->runner_doomed |= cell_signal(&self->cell, signal, reach);
}

static Usec prepare(Task *task, struct pollfd fds[TASK_FDS_MAX]) {
    const CommandTask *self = OWNER(task, CommandTask, task);

    if (self->cell.runner.pid)
        fds[RUNNER_SLOT].fd = self->cell.runner.socket;
    if (!self->assignment)
        return NEVER;
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        fds[stream].fd = self->capture.streams[stream].pipe;
    fds[ALARM_SLOT] = (struct pollfd){cgroup_alarm(&self->cell.cgroup), POLLPRI, 0};
    return MIN(self->capture.spill_at, self->activity.look_at);
}

static void lose_runner(CommandTask *self) {
    cell_clear(&self->cell);
    if (!self->assignment)
        return;
    if (self->news.kind == NEWS_LINGERING) {
        finish(self);
    } else if (self->runner_doomed) {
        self->news = (News){.wait_status = SIGKILL, .signalled = true};
        finish(self);
    } else {
        self->assignment->outcome.state = JOB_FAILED;
        self->assignment->outcome.reason =
            xstrdup("the process that watched over it (" RUNNER_PROGRAM ") was killed");
        hand_back(self);
    }
}

static void hear_news(CommandTask *self) {
    News news;

    if (runner_read_news(&self->cell.runner, &news) < 0 || !self->assignment) {
        lose_runner(self);
        return;
    }
    self->news = news;
    if (news.kind == NEWS_STARTED) {
        self->assignment->pid = news.pid;
    } else if (news.kind == NEWS_LINGERING) {
        describe(self, &self->assignment->interim);
        worker_report(self->task.worker, REPORT_LINGERING, self->assignment);
    } else {
        finish(self);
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

    if (printed || (now >= self->activity.look_at && activity_look(&self->activity, self->cell.runner.pid)))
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
    if (fds[ALARM_SLOT].revents && cgroup_refused_a_task(&self->cell.cgroup))
        self->runner_doomed |= cell_signal(&self->cell, SIGKILL, REACH_ALL);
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

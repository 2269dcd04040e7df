/* The task that passes payloads to one long-lived process. It ends with that process, and the jobs that it
 * has not handed back by then go back to the queue. */
#include "base/clock.h"
#include "exec/activity.h"
#include "exec/cell.h"
#include "exec/dialogue.h"
#include "exec/handler_log.h"
#include "exec/pipe.h"

/* Among the polled descriptors. */
enum {
    CELL_SLOTS,
    DIALOGUE_SLOTS = CELL_SLOTS + CELL_FDS,
    LOG_SLOT = DIALOGUE_SLOTS + DIALOGUE_FDS,
};

static const Usec FIRST_WORDS_HELD = 2 * SECOND, DISK_AWAITED = 5 * MSEC;

typedef struct HandlerTask {
    Task task;
    Cell cell;
    Dialogue dialogue;
    HandlerLog log;
    Activity activity;
    bool ending;
    Assignment *stopped; /* the job for whose sake it was signalled */
} HandlerTask;

static Assignment *at_work(const HandlerTask *self) {
    return LIST_FIRST(&self->dialogue.unanswered, Assignment, node);
}

static void begin_ending(HandlerTask *self) {
    if (!self->ending)
        worker_report(self->task.worker, REPORT_BROKEN, NULL);
    self->ending = true;
}

static void report_answers(HandlerTask *self) {
    Dialogue *dialogue = &self->dialogue;

    if (dialogue->ready && self->task.worker->handler && !self->task.ready) {
        worker_report_ready(self->task.worker);
        handler_log_release(&self->log);
    }
    if (dialogue->answered.size > 0) {
        worker_hand_back(self->task.worker, &dialogue->answered, TAKE(dialogue->took));
        self->activity.look_at = 0;
    }
    if (dialogue->offence || dialogue->answers < 0)
        begin_ending(self);
}

/* A handler that we had to signal ended because of what it did before. */
static void describe_end(HandlerTask *self, Outcome *outcome) {
    const Dialogue *dialogue = &self->dialogue;
    bool unstarted = self->cell.news.failure.step != STEP_NONE, lost = self->cell.lost;
    bool fell_silent = self->cell.news.signalled && dialogue->answers < 0;
    CLEANUP(outcome_free) Outcome own = {0};

    cell_conclude(&self->cell, &own);
    *outcome = (Outcome){JOB_FAILED, NO_EXIT_CODE};
    if (dialogue->offence || fell_silent)
        outcome->reason =
            xasprintf("its handler %s", dialogue->offence ? dialogue->offence : "closed descriptor 4");
    else if (unstarted || lost)
        outcome->reason =
            xasprintf("its handler %s (%s)", lost ? "was ended" : "could not be run", own.reason);
    else
        outcome->reason = xasprintf("its handler %s%s", own.signal ? "was " : "",
                                    own.reason ? own.reason : "exited with 0");
    outcome->output[STREAM_ERR].bytes = handler_log_finish(&self->log);
    outcome->output[STREAM_ERR].size = (int64_t)outcome->output[STREAM_ERR].bytes.size;
}

static void finish(HandlerTask *self) {
    Assignment *charged = self->stopped ? self->stopped : dialogue_culprit(&self->dialogue);
    Outcome *last = &self->task.last_outcome;
    List list = {0};

    begin_ending(self);
    describe_end(self, last);
    self->task.over = true;
    if (!self->stopped)
        LIST_FOR_EACH(Assignment, assignment, &self->dialogue.unanswered, node)
            assignment->under_suspicion = true;
    if (!charged)
        return;
    charged->outcome = outcome_copy(last);
    if (self->stopped)
        free_and_clear(&last->reason); /* the job's verdict tells it */
    list_append(&list, list_pop(&self->dialogue.unanswered));
    worker_hand_back(self->task.worker, &list, 0);
}

static StartFailure launch(HandlerTask *self, const HandlerBrief *brief) {
    const Identity *owner = &brief->program->owner;
    CLEANUP(fdlist_close) FdList ours = {0};
    StartFailure failure = cell_admit(&self->cell, brief->program);
    int r = dialogue_open(&self->dialogue, owner, &ours);

    if (r == 0)
        r = pipe_for(owner, PIPE_FROM_THEM, &self->log.pipe, &ours);
    if (failure.step != STEP_NONE || r < 0)
        return r < 0 ? (StartFailure){STEP_CLONE, -r} : failure;

    int questions = ours.fds[0], answers = ours.fds[1], log = ours.fds[2];
    FdList streams = {{self->task.worker->site->null_device, log, log, questions, answers}, 5};
    return cell_launch(&self->cell, &(Launch){brief->program, .variables = &brief->variables,
                                              .streams = streams, .limits = brief->limits});
}

static int open_task(WorkerThread *worker, Task **task) {
    const HandlerBrief *brief = &worker->brief;
    AUTO_FREE HandlerTask *self = NEW(HandlerTask);
    int r = cell_open(&self->cell, worker);

    if (r < 0)
        return r;
    self->task.worker = worker;
    self->log = (HandlerLog){-1,
                             {worker->pool, worker->name},
                             brief->log_limit,
                             brief->has_failed_before ? NEVER : monotonic_now() + FIRST_WORDS_HELD};
    self->cell.news.failure = launch(self, brief);
    if (self->cell.news.failure.step != STEP_NONE)
        finish(self);
    *task = &TAKE(self)->task;
    return 0;
}

static void close_task(Task *task) {
    HandlerTask *self = OWNER(task, HandlerTask, task);

    dialogue_close(&self->dialogue);
    cell_close(&self->cell);
    close_fd(&self->log.pipe);
    buffer_free(&self->log.tail);
    free(self);
}

static void start(Task *task, List *assignments) {
    HandlerTask *self = OWNER(task, HandlerTask, task);

    if (!self->ending)
        dialogue_ask(&self->dialogue, assignments);
}

static void dismiss(Task *task) {
    HandlerTask *self = OWNER(task, HandlerTask, task);

    self->ending = true;
    close_fd(&self->dialogue.questions);
}

/* The job may just have been answered, and then the handler is left alone. */
static void send_signal(Task *task, JobId job, int signal, SignalReach reach) {
    HandlerTask *self = OWNER(task, HandlerTask, task);

    if (job && !self->ending) {
        dialogue_listen(&self->dialogue);
        report_answers(self);
        if (!at_work(self) || at_work(self)->id != job)
            return;
        self->stopped = at_work(self);
        self->dialogue.ignored = true;
        begin_ending(self);
        close_fd(&self->dialogue.questions);
    }
    cell_signal(&self->cell, signal, reach);
}

static Usec prepare(Task *task, struct pollfd fds[TASK_FDS_MAX]) {
    HandlerTask *self = OWNER(task, HandlerTask, task);
    const Assignment *assignment = at_work(self);
    Usec due = dialogue_prepare(&self->dialogue, &fds[DIALOGUE_SLOTS]);

    if (*task->worker->brief.unstored_results > UNSTORED_RESULTS_MAX && due == NEVER) {
        fds[DIALOGUE_SLOTS + ANSWERS_SLOT].fd = -1;
        due = monotonic_now() + DISK_AWAITED;
    }
    Usec cell_due = cell_prepare(&self->cell, &fds[CELL_SLOTS]);
    due = MIN(due, cell_due);
    fds[LOG_SLOT].fd = self->log.pipe;
    if (assignment && !self->activity.look_at)
        self->activity.look_at = monotonic_now() + assignment->activity_interval;
    return MIN(MIN(due, assignment ? self->activity.look_at : NEVER),
               self->log.held_until ? self->log.held_until : NEVER);
}

static void proceed(Task *task, const struct pollfd fds[TASK_FDS_MAX]) {
    HandlerTask *self = OWNER(task, HandlerTask, task);
    bool printed = fds[LOG_SLOT].revents && handler_log_read(&self->log);
    CellEvent event = cell_proceed(&self->cell, &fds[CELL_SLOTS]);

    if (event == CELL_STARTED)
        task->worker->handler = self->cell.news.pid;
    if (self->log.held_until && monotonic_now() >= self->log.held_until)
        handler_log_release(&self->log);
    if (at_work(self))
        activity_watch(&self->activity, at_work(self), self->cell.runner.pid, printed);
    dialogue_proceed(&self->dialogue, &fds[DIALOGUE_SLOTS]);
    if (event >= CELL_LINGERING)
        dialogue_listen(&self->dialogue);
    report_answers(self);
    if (event == CELL_LINGERING)
        begin_ending(self);
    else if (event == CELL_ENDED)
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

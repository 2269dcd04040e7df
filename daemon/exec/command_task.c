/* The task that runs a job's arguments as a process, one job at a time. */
#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "core/command.h"
#include "exec/sandbox.h"
#include "runner/capture.h"
#include "template/output.h"

typedef struct CommandTask {
    Task task;
    Sandbox sandbox;
    Assignment *assignment; /* NULL while idle */
    int64_t reserved;       /* as of the runner's last report */
    bool has_announced;

    /* The job that the runner is to start next, or NULL. Signals wait until it has done so or has declined,
     * since they might otherwise reach the wrong job. */
    Assignment *next;
    ARRAY_OF(Signal) held_signals;
} CommandTask;

static int open_task(WorkerThread *worker, Task **task) {
    AUTO_FREE CommandTask *self = NEW(CommandTask);

    self->task.worker = worker;
    int r = sandbox_open(&self->sandbox, worker, REQUEST_SERVE_COMMANDS);
    if (r < 0)
        return r;
    *task = &TAKE(self)->task;
    worker_report_ready(worker);
    return 0;
}

static void close_task(Task *task) {
    CommandTask *self = container_of(task, CommandTask, task);

    sandbox_close(&self->sandbox);
    ARRAY_FREE(&self->held_signals);
    free(self);
}

static void finish(CommandTask *self, Assignment *begun) {
    Assignment *assignment = TAKE(self->assignment);
    RunnerReport *report = &self->sandbox.report;

    assignment->ended_unprompted = report->pid && !report->signalled;
    assignment->stopped_for = report->stop_reason;
    assignment->left_scratch_files = report->left_scratch_files;
    assignment->outcome = TAKE(report->outcome);
    assignment->has_unflushed_files = self->sandbox.lost;
    if (self->sandbox.lost)
        capture_salvage(self->task.worker->context->output_directory, assignment->id, assignment->attempt,
                        &assignment->outcome);
    worker_hand_back_one(self->task.worker, assignment, begun);
}

static bool launch(CommandTask *self, const Assignment *assignment, StartFailure failure) {
    const Batch *batch = assignment->batch;
    AUTO_WORDS Words variables = {};
    AUTO_WORDS Words arguments = {};
    Template template = job_template(batch, assignment->position);
    AUTO_FREE char *output = output_path(template, assignment->item, assignment->id);
    bool is_attached = batch->mode == BATCH_ATTACHED;
    Launch launch = {.request = {.job = assignment->id,
                                 .attempt = assignment->attempt,
                                 .kernel_limits = assignment->kernel_limits,
                                 .limits = assignment->limits,
                                 .output_mode = is_attached ? OUTPUT_GIVEN
                                                : output    ? OUTPUT_TO_FILE
                                                            : OUTPUT_CAPTURED,
                                 .truncates_output = output && output_is_emptied(template, assignment->item,
                                                                                 assignment->attempt),
                                 .announces = assignment->announces,
                                 .has_caller = is_attached,
                                 .has_lifeline = assignment->streams.count > 3,
                                 .umask = batch->umask},
                     .arguments = &arguments,
                     .environment = &batch->environment,
                     .variables = &variables,
                     .directory = batch->directory,
                     .output = output,
                     .descriptors = assignment->streams,
                     .memo = assignment->memo,
                     .quota = assignment->quota_index};

    /* The script of an --on-end is told about the job that has ended, and not about its own. */
    if (words_are_empty(&batch->variables))
        words_printf(&variables, "WPD_JOB_ID=%" PRId64, assignment->id);
    words_add_all(&variables, &batch->variables);
    words_printf(&variables, "WPD_ATTEMPT=%" PRId64, assignment_attempt_told(assignment));
    words_add_all(&variables, &assignment->variables);
    template_expand(&arguments, template, assignment->item);
    if (assignment->is_ahead)
        return failure.step == STEP_NONE && sandbox_launch_next(&self->sandbox, &launch);
    return sandbox_launch(&self->sandbox, &launch, failure);
}

static void make_current(CommandTask *self, Assignment *assignment) {
    self->assignment = assignment;
    self->reserved = 0;
    self->has_announced = false;
    self->task.worker->command = assignment->id;
}

static void decline(CommandTask *self, Assignment *assignment) {
    assignment->was_declined = true;
    worker_hand_back_one(self->task.worker, assignment, nullptr);
}

static void start_ahead(CommandTask *self, Assignment *assignment, StartFailure failure) {
    if (!launch(self, assignment, failure)) {
        decline(self, assignment);
    } else if (self->assignment) {
        self->next = assignment;
    } else {
        sandbox_move_up(&self->sandbox);
        make_current(self, assignment);
        assignment->is_with_runner = true;
    }
}

static void start(Task *task, List *assignments) {
    CommandTask *self = container_of(task, CommandTask, task);
    Assignment *assignment = container_of(list_pop(assignments), Assignment, node);
    StartFailure failure = sandbox_admit(&self->sandbox, &assignment->batch->owner, assignment->batch->id);

    assignment->user_name = xstrdup(self->sandbox.user_name);
    if (assignment->is_ahead) {
        start_ahead(self, assignment, failure);
        return;
    }
    make_current(self, assignment);
    if (assignment->is_adopted)
        sandbox_adopt(&self->sandbox, assignment->quota_index);

    bool runs = assignment->is_adopted || launch(self, assignment, failure);
    fdlist_close(&assignment->streams);
    assignment->is_with_runner = runs;
    if (!runs)
        finish(self, nullptr);
}

static void send_signal(Task *task, Signal signal) {
    CommandTask *self = container_of(task, CommandTask, task);

    if (self->next) {
        ARRAY_ADD(&self->held_signals, signal);
        kill(self->sandbox.runner.pid, SIGCONT); /* in case the job has stopped it */
    } else if (self->assignment && self->assignment->id == signal.job) {
        sandbox_signal(&self->sandbox, signal);
    }
}

static void release_signals(CommandTask *self) {
    ARRAY_FOR_EACH(signal, &self->held_signals)
        send_signal(&self->task, *signal);
    self->held_signals.count = 0;
}

/* If the runner was killed, the next job may have been started already, so it fails too. */
static void finish_and_go_on(CommandTask *self) {
    Assignment *next = TAKE(self->next);
    bool has_begun = self->sandbox.report.stage == RUNNER_FOLLOWED;

    if (next)
        self->task.worker->command = next->id;
    finish(self, has_begun ? next : nullptr);
    if (!next)
        return;
    make_current(self, next);
    self->has_announced = has_begun;
    if (self->sandbox.lost) {
        sandbox_describe_loss(&self->sandbox);
        finish(self, nullptr);
    } else {
        sandbox_move_up(&self->sandbox);
        next->is_with_runner = true;
    }
    release_signals(self);
}

static void dismiss(Task *task) {
    task->over = true;
}

/* An adopted runner is not listened to before its job has been assigned. */
static Usec prepare(Task *task, struct pollfd fds[TASK_FDS_MAX]) {
    const CommandTask *self = container_of(task, CommandTask, task);

    return self->sandbox.runner_is_adopted && !self->assignment ? NEVER
                                                                : sandbox_prepare(&self->sandbox, fds);
}

static void note_progress(CommandTask *self) {
    Assignment *assignment = self->assignment;
    const RunnerReport *report = &self->sandbox.report;
    bool has_grown = false;

    assignment->pid = report->pid;
    assignment->active_at = monotonic_now() - report->quiet_for;
    assignment->output_reserved += report->reserved - self->reserved;
    self->reserved = report->reserved;
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        has_grown |=
            atomic_exchange(&assignment->filed[stream], report->filed[stream]) != report->filed[stream];
    if (has_grown && self->sandbox.busy && !atomic_exchange(&assignment->output_reported, true))
        worker_report(self->task.worker, REPORT_OUTPUT, assignment);
}

static void proceed(Task *task, const struct pollfd fds[TASK_FDS_MAX]) {
    CommandTask *self = container_of(task, CommandTask, task);
    SandboxEvent event = sandbox_proceed(&self->sandbox, fds);

    if (event == SANDBOX_QUIET)
        return;
    if (event == SANDBOX_DECLINED) {
        if (self->next)
            decline(self, TAKE(self->next));
        release_signals(self);
        return;
    }
    note_progress(self);
    if (event == SANDBOX_RUNNING && self->assignment->announces && !self->has_announced) {
        self->has_announced = true;
        worker_report(task->worker, REPORT_BEGUN, self->assignment);
    }
    if (event == SANDBOX_LINGERING) {
        self->assignment->interim = outcome_copy(&self->sandbox.report.outcome);
        worker_report(task->worker, REPORT_LINGERING, self->assignment);
    } else if (event == SANDBOX_ENDED) {
        finish_and_go_on(self);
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

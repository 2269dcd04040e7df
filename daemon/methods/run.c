/* Run and Signal: a job that lives on its caller's standard streams, and no longer than its caller. */
#include <signal.h>

#include "base/discard.h"
#include "manager/execution.h"
#include "methods/access.h"
#include "methods/describe.h"
#include "methods/pin.h"
#include "methods/submission.h"
#include "proto/forwarded.h"
#include "store/reads.h"

typedef struct Run {
    Submission submission;
    bool stored, over;
    Attachment attachment;
    IdSet job;
    Wait wait;
    Hook hangup, room;
    StoreRequest barrier;
    LoadJobs load;
} Run;

static void run_free(Run *self) {
    if (self->attachment.job)
        list_remove(&self->submission.manager->attachments, &self->attachment.node);
    discard_fds(&self->attachment.streams);
    submission_free(&self->submission);
    job_records_free(&self->load.records);
    idset_free(&self->job);
    free(self);
}

static UserRecord *user_of(const Run *self) {
    return users_get(&self->submission.manager->users, self->submission.call->peer.identity.uid);
}

static void on_loaded(StoreRequest *request) {
    Run *self = container_of(request, Run, load.request);
    JobRecord *record = LIST_FIRST(&self->load.records, JobRecord, node);
    Call *call = self->submission.call;
    UserRecord *user = user_of(self);

    if (!has_room_for_records(call, &self->load.records, &self->room))
        return;
    if (record && !user->name)
        user->name = xstrdup(record->user);
    if (record && !record->user)
        record->user = xstrdup(user->name);
    if (require_read(call, request))
        call_reply(call, json_pack("{so?}", "job", record ? describe_job(call, record, false) : NULL));
    run_free(self);
}

static void on_outcome_stored(StoreRequest *barrier) {
    Run *self = container_of(barrier, Run, barrier);

    store_load_jobs(self->submission.manager->store, &self->load, on_loaded);
}

/* Only the store's reader may wait for a user's name, so each user's first job goes by way of it. */
static void report_outcome(Run *self) {
    Store *store = self->submission.manager->store;

    call_unpark(self->submission.call);
    self->load = (LoadJobs){.ids = &self->job};
    if (user_of(self)->name)
        store_read_back_jobs(store, &self->load, on_loaded);
    else
        store_barrier(store, &self->barrier, true, on_outcome_stored);
}

static void on_room(Hook *hook) {
    report_outcome(container_of(hook, Run, room));
}

static void on_over(Wait *wait) {
    Run *self = container_of(wait, Run, wait);

    self->over = true;
    if (self->stored)
        report_outcome(self);
}

static void on_hangup(Hook *hook) {
    Run *self = container_of(hook, Run, hangup);
    Scheduler *scheduler = &self->submission.manager->scheduler;
    Job *job = scheduler_find_job(scheduler, self->attachment.job);

    scheduler_withdraw_wait(scheduler, &self->wait);
    if (job)
        scheduler_cancel(scheduler, job, STOP_CALLER_GONE);
    manager_act(self->submission.manager);
    call_reply(self->submission.call, json_object());
    run_free(self);
}

static void on_stored(StoreRequest *request) {
    Run *self = container_of(request, Run, submission.add.request);
    Call *call = self->submission.call;

    if (request->result != STORE_DONE || self->submission.add.duplicate.batch)
        scheduler_withdraw_wait(&self->submission.manager->scheduler, &self->wait);
    if (!submission_confirm(&self->submission)) {
        run_free(self);
        return;
    }
    self->stored = true;
    idset_add(&call_pin(call)->jobs, self->attachment.job);
    call_reply_and_continue(call, submission_receipt(&self->submission, "id", self->attachment.job));
    /* The store has the command now, so a job that waits long holds no memory for it. */
    call_drop_parameters(call, 0);
    batch_unref(&self->submission.batch);
    if (self->over)
        report_outcome(self);
    else
        call_park(call, &self->hangup);
}

/* The wait begins before the job is stored, so that a job which could never start is not. */
static void on_queued(Submission *submission, bool ok) {
    Run *self = container_of(submission, Run, submission);
    Manager *manager = submission->manager;

    if (ok) {
        idset_add(&self->job, submission->add.first_id);
        self->wait = (Wait){.jobs = &self->job, .waiter = submission->admission.waiter, .over = on_over};
        ok = require_no_deadlock(submission->call, scheduler_begin_wait(&manager->scheduler, &self->wait));
    }
    if (!ok) {
        submission_withdraw(submission);
        run_free(self);
        return;
    }
    self->attachment = (Attachment){.job = submission->add.first_id, .streams = TAKE(submission->call->fds)};
    list_append(&manager->attachments, &self->attachment.node);
    store_add_jobs(manager->store, &submission->add, on_stored);
}

void method_run(Call *call) {
    Run *self = NEW(Run);

    if (params_has(call, "argv") && call->fds.count != 3)
        params_complain(call, "descriptors", "Run needs three descriptors: standard input, output and error");
    if (!submission_read(&self->submission, call, BATCH_ATTACHED)) {
        run_free(self);
        return;
    }
    self->hangup.fire = on_hangup;
    self->room.fire = on_room;
    self->submission.queued = on_queued;
    self->submission.admission.waiter = calling_job(call);
    submission_begin_single(&self->submission);
}

/* The runner may be root, so not just any. */
static bool may_be_sent(int signal) {
    for (const int *allowed = forwarded_signals; *allowed; allowed++)
        if (signal == *allowed)
            return true;
    return false;
}

void method_signal(Call *call) {
    JobId id = params_integer(call, "id", 1, ID_MAX, 0);
    int signal = (int)params_integer(call, "signal", 1, SIGRTMAX, 0);

    params_require(call, "id");
    if (!may_be_sent(signal))
        params_complain(call, "signal",
                        "signal must be that of HUP, INT, QUIT, TERM, USR1, USR2, WINCH, TSTP or CONT");
    if (!params_accept(call))
        return;
    const Job *job = scheduler_find_job(&call->manager->scheduler, id);
    if (job && !require_own_job(call, id, job_user(job)->uid))
        return;
    bool running = job && job_assignment(job) && job->subqueue->kind == KIND_COMMAND;
    if (running)
        worker_signal(job->attempt->worker->thread, id, signal, REACH_GROUP);
    call_reply(call, json_pack("{sb}", "delivered", running));
}

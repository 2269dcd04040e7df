/* Run and Signal: a job that lives on its caller's standard streams, and no longer than its caller. */
#include <signal.h>

#include "manager/execution.h"
#include "methods/describe.h"
#include "methods/submission.h"
#include "store/reads.h"

typedef struct Run {
    Submission submission;
    Call *call;
    Attachment attachment;
    IdSet job;
    Wait wait;
    Hook hangup;
    StoreRequest barrier;
    LoadJobs load;
} Run;

static void run_free(Run *self) {
    if (self->attachment.job)
        list_remove(&self->submission.manager->attachments, &self->attachment.node);
    fdlist_close(&self->attachment.streams);
    submission_free(&self->submission);
    job_records_free(&self->load.records);
    idset_free(&self->job);
    free(self);
}

static void on_loaded(StoreRequest *request) {
    Run *self = OWNER(request, Run, load.request);
    const JobRecord *record = LIST_FIRST(&self->load.records, JobRecord, node);

    if (require_read(self->call, request))
        call_reply(self->call, json_pack("{so?}", "job",
                                         record ? describe_job(self->call->manager, record, false) : NULL));
    run_free(self);
}

static void on_outcome_stored(StoreRequest *barrier) {
    Run *self = OWNER(barrier, Run, barrier);

    self->load.ids = &self->job;
    store_load_jobs(self->call->manager->store, &self->load, on_loaded);
}

static void on_over(Wait *wait) {
    Run *self = OWNER(wait, Run, wait);

    call_unpark(self->call);
    store_barrier(self->call->manager->store, &self->barrier, true, on_outcome_stored);
}

static void on_hangup(Hook *hook) {
    Run *self = OWNER(hook, Run, hangup);
    Scheduler *scheduler = &self->call->manager->scheduler;
    Job *job = scheduler_find_job(scheduler, self->attachment.job);

    scheduler_withdraw_wait(scheduler, &self->wait);
    if (job)
        scheduler_cancel(scheduler, job, VERDICT_CALLER_GONE);
    manager_act(self->call->manager);
    call_reply(self->call, json_object());
    run_free(self);
}

static void on_stored(StoreRequest *request) {
    Run *self = OWNER(request, Run, submission.add.request);

    if (!submission_confirm(&self->submission, self->call)) {
        run_free(self);
        return;
    }
    call_reply_and_continue(self->call, submission_receipt(&self->submission, "id", self->attachment.job));
    idset_add(&self->job, self->attachment.job);
    self->wait = (Wait){.jobs = &self->job, .over = on_over};
    self->hangup.fire = on_hangup;
    call_park(self->call, &self->hangup);
    scheduler_begin_wait(&self->call->manager->scheduler, &self->wait);
}

void method_run(Call *call) {
    Run *self = NEW(Run);

    self->call = call;
    if (call->fds.count != COUNT_OF(call->fds.fds))
        params_complain(call, "descriptors", "Run needs three descriptors: standard input, output and error");
    if (!submission_read(&self->submission, call, BATCH_ATTACHED) ||
        !submission_queue_one(&self->submission, call, on_stored)) {
        run_free(self);
        return;
    }
    self->attachment = (Attachment){.job = self->submission.add.first_id, .streams = TAKE(call->fds)};
    list_append(&call->manager->attachments, &self->attachment.node);
}

void method_signal(Call *call) {
    JobId id = params_integer(call, "id", 1, ID_MAX, 0);
    int signal = (int)params_integer(call, "signal", 1, SIGRTMAX, 0);

    params_require(call, "id");
    params_require(call, "signal");
    if (!params_accept(call))
        return;
    const Job *job = scheduler_find_job(&call->manager->scheduler, id);
    bool running = job_assignment(job);
    if (running)
        execution_signal(job->attempt, signal, REACH_GROUP);
    call_reply(call, json_pack("{sb}", "delivered", running));
}

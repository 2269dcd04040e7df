#include "methods/submission.h"

#include <inttypes.h>

#include "base/clock.h"
#include "core/command.h"
#include "methods/describe.h"

enum {
    LABEL_SIZE_MAX = 255
};

static void read_batch(Batch *batch, Call *call) {
    const Identity *caller = &call->peer.identity;

    batch->owner = (Identity){.uid = caller->uid, .gid = caller->gid};
    buffer_add(&batch->owner.groups, caller->groups.data, caller->groups.size);

    params_require(call, "argv");
    params_words(call, "argv", &batch->words);
    params_words(call, "environment", &batch->environment);
    batch->shell = params_bool(call, "shell");
    batch->label = xstrdup(params_text(call, "label"));
    batch->directory = params_bytes(call, "directory", "/");
    batch->umask = (mode_t)params_integer(call, "umask", 0, 0777, 022);

    if (batch->directory[0] != '/')
        params_complain(call, "directory", "directory must be an absolute path");
    if (batch->label && (!batch->label[0] || strlen(batch->label) > LABEL_SIZE_MAX))
        params_complain(call, "label", "a label has from 1 to %d bytes", LABEL_SIZE_MAX);
}

bool submission_read(Submission *submission, Call *call, BatchKind kind) {
    Batch *batch = batch_new();
    const char *pool_name = params_text(call, "pool");

    *submission = (Submission){.manager = call->manager, .batch = batch};
    batch->kind = kind;
    read_batch(batch, call);
    Pool *pool = params_accept(call) ? require_configured_pool(call, pool_name) : NULL;
    if (!pool)
        return false;
    AUTO_FREE char *problem = command_check(batch);
    if (problem) {
        call_fail(call, ERROR_BAD_COMMAND, "%s", problem);
        return false;
    }
    batch->id = ++call->manager->last_batch;
    batch->pool = xstrdup(pool->settings.name);
    submission->admission.ticket = (Ticket){.pool = pool, .user = batch->owner.uid};
    submission->add = (AddJobs){.batch = batch, .new_batch = true};
    return true;
}

void submission_free(Submission *submission) {
    scheduler_leave_line(&submission->admission);
    batch_unref(&submission->batch);
}

int64_t submission_queue(Submission *submission, int64_t count) {
    Scheduler *scheduler = &submission->manager->scheduler;
    Admission *admission = &submission->admission;
    AddJobs *add = &submission->add;

    add->first_id = scheduler->last_id + 1;
    add->priority = admission->ticket.priority;
    add->submitted = wall_now();
    for (add->count = 0; add->count < count && scheduler_submit(scheduler, &admission->ticket, admission);)
        add->count++;
    scheduler_leave_line(admission);
    return add->count;
}

bool submission_queue_one(Submission *submission, Call *call, StoreDone stored) {
    Pool *pool = submission->admission.ticket.pool;

    if (submission_queue(submission, 1) == 1) {
        store_add_jobs(submission->manager->store, &submission->add, stored);
        return true;
    }
    pool->counters.rejected++;
    call_fail(call, ERROR_QUEUE_FULL,
              "the queue of pool %s is full (queue_size is %" PRId64
              "); try again later, or use `wpctl map`, which "
              "waits for room",
              pool->settings.name, pool->settings.queue_size);
    return false;
}

bool submission_confirm(Submission *submission, Call *call) {
    Scheduler *scheduler = &submission->manager->scheduler;
    AddJobs *add = &submission->add;

    if (add->request.result == STORE_DONE) {
        add->new_batch = false;
        add->first_position += add->count;
        return true;
    }
    for (JobId id = add->first_id; id < add->first_id + add->count; id++) {
        Job *job = scheduler_find_job(scheduler, id);
        if (job)
            scheduler_cancel(scheduler, job, VERDICT_NOT_STORED);
    }
    if (add->request.result == STORE_UNCERTAIN)
        call_fail(call, ERROR_OUTCOME_UNKNOWN,
                  "the disk failed (%s); the job will not run now, but may be found after a restart",
                  add->request.problem);
    else
        call_fail(call, ERROR_STORE_FAILED, "the job could not be stored, and will not run: %s",
                  add->request.problem);
    return false;
}

json_t *submission_receipt(const Submission *submission, const char *key, int64_t id) {
    const Pool *pool = submission->admission.ticket.pool;
    const char *name = pool->settings.name;
    json_t *receipt = json_object();

    put(receipt, key, json_integer(id));
    if (submission->manager->scheduler.stopping)
        put(receipt, "warning", json_string("the daemon is stopping; nothing starts until it is back"));
    else if (pool_bounds(pool).max == 0)
        put(receipt, "warning",
            json_sprintf("pool %s has no workers; nothing starts until `wpctl add -p %s`", name, name));
    return receipt;
}

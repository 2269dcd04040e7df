#include "methods/submission.h"

#include <inttypes.h>

#include "base/clock.h"
#include "core/command.h"
#include "manager/events.h"
#include "methods/access.h"
#include "methods/describe.h"
#include "methods/request.h"
#include "methods/waiting.h"
#include "proto/bytes.h"

static void on_room(Admission *admission) {
    Submission *submission = container_of(admission, Submission, admission);

    call_unpark(submission->call);
    submission_queue(submission, submission->wanted);
}

static void give_up(Submission *submission) {
    scheduler_leave_line(&submission->manager->scheduler, &submission->admission);
    submission->call = NULL;
    submission->queued(submission, false);
}

static void on_hangup(Hook *hook) {
    Submission *submission = container_of(hook, Submission, hangup);

    call_reply(submission->call, json_object());
    give_up(submission);
}

bool submission_read(Submission *submission, Call *call, BatchMode mode) {
    Batch *batch = batch_new();

    batch->mode = mode;
    *submission = (Submission){.manager = call->manager,
                               .batch = batch,
                               .admission.admit = on_room,
                               .add = {.batch = batch, .new_batch = true},
                               .call = call,
                               .hangup.fire = on_hangup};
    return request_read(call, batch, &submission->admission, &submission->add);
}

void submission_free(Submission *submission) {
    submission_release_name(submission);
    admission_clear(&submission->manager->scheduler, &submission->admission);
    batch_unref(&submission->batch);
    batch_unref(&submission->find.earlier);
}

static bool caller_may_run(const Submission *submission) {
    const Batch *batch = submission->batch;

    return !admission_pool(&submission->admission)->paused && !submission->manager->scheduler.stopping &&
           words_are_empty(&batch->needs) && batch->timeout == NEVER && !submission->admission.gate &&
           batch->retries <= 0 && !batch->key && !batch->unique && !batch->output;
}

static void tell_caller_to_run(const Submission *submission) {
    AUTO_WORDS Words arguments = {0};
    AUTO_WORDS Words variables = {0};

    template_expand(&arguments, batch_template(submission->batch), NULL);
    resources_add_variables(&submission->manager->scheduler, NULL, &variables);
    call_fail_with(submission->call, error_name(ERROR_CALLER_RUNS),
                   json_pack("{ss so so}", "message", "the queue is full, so run the command yourself",
                             "argv", words_to_json(&arguments), "environment", words_to_json(&variables)));
}

static void reject(const Submission *submission, Pool *pool) {
    const char *remedy = "try again later, or use `wpctl map`, which waits for room";

    if (pool->limits.on_full == FULL_CALLER_RUNS && caller_may_run(submission)) {
        pool_count_refusal(pool, true);
        tell_caller_to_run(submission);
        return;
    }
    pool_count_refusal(pool, false);
    if (pool->limits.queue == QUEUE_HANDOFF)
        call_fail(submission->call, ERROR_QUEUE_FULL, "pool %s %s and keeps no queue; %s", pool->name,
                  pool->paused ? "is paused" : "cannot start the job now", remedy);
    else
        call_fail(submission->call, ERROR_QUEUE_FULL,
                  "the queue of pool %s is full (queue_size is %" PRId64 "); %s", pool->name,
                  pool->limits.queue_size, remedy);
}

static void take_room(Submission *submission) {
    Scheduler *scheduler = &submission->manager->scheduler;
    AddJobs *add = &submission->add;

    while (add->count < submission->wanted && scheduler_submit(scheduler, &submission->admission))
        add->count++;
}

static void fail_to_store(Call *call, const char *problem) {
    call_fail(call, ERROR_STORE_FAILED, "the job could not be stored, and will not run: %s", problem);
}

/* Returns whether the call is waiting for room. If not, and no job was queued, it has been failed. */
static bool meet_full_queue(Submission *submission) {
    Scheduler *scheduler = &submission->manager->scheduler;
    Admission *admission = &submission->admission;
    Pool *pool = admission_pool(admission);
    BatchMode mode = submission->batch->mode;
    bool blocks = mode == BATCH_MAPPED || pool->limits.on_full == FULL_BLOCK || admission->in_line;

    /* Only now is it worth finding out whether a plain submitter has a place to lend. */
    if (blocks && mode == BATCH_SINGLE && !admission->in_line) {
        admission->waiter = calling_job(submission->call);
        admission->only_for_room = true;
        take_room(submission);
    } else if (!blocks && pool->limits.on_full == FULL_DROP_OLDEST) {
        submission->add.replaces = scheduler_submit_in_place_of_oldest(scheduler, admission);
        submission->add.count = submission->add.replaces != 0;
    }
    if (submission->add.count > 0)
        return false;
    if (!blocks) {
        reject(submission, pool);
        return false;
    }
    if (!require_no_deadlock(submission->call, scheduler_join_line(scheduler, admission)))
        return false;
    call_park(submission->call, &submission->hangup);
    submission_review_namesakes(submission);
    return true;
}

void submission_queue(Submission *submission, int64_t count) {
    Scheduler *scheduler = &submission->manager->scheduler;
    const Pool *pool = admission_pool(&submission->admission);
    AddJobs *add = &submission->add;

    submission->wanted = count;
    add->first_id = scheduler->last_id + 1;
    add->count = 0;
    add->priority = submission->admission.priority;
    add->submitted = wall_now();

    if (scheduler->closed && submission->batch->mode == BATCH_MAPPED) {
        /* It is hung up on, and so knows to come back. */
        scheduler_leave_line(scheduler, &submission->admission);
        call_park(submission->call, &submission->hangup);
        return;
    }
    if (scheduler->closed) {
        call_fail(submission->call, ERROR_QUEUE_FULL,
                  "the daemon is exiting; submit the job when it is back");
    } else if (require_configured_pool(submission->call, pool->name) &&
               require_right_to_submit(submission->call, pool) &&
               require_storage(submission->call, &submission->admission)) {
        take_room(submission);
        if (add->count == 0 && meet_full_queue(submission))
            return;
    }
    if (add->count == 0) {
        give_up(submission);
        return;
    }
    scheduler_leave_line(scheduler, &submission->admission);
    submission->queued(submission, true);
}

void submission_withdraw(Submission *submission) {
    Scheduler *scheduler = &submission->manager->scheduler;
    const AddJobs *add = &submission->add;

    for (JobId id = add->first_id; id < add->first_id + add->count; id++) {
        Job *job = scheduler_find_job(scheduler, id);
        if (job)
            scheduler_cancel(scheduler, job, STOP_NOT_STORED);
    }
    scheduler_settle_drop(scheduler, add->replaces, false);
}

bool submission_confirm(Submission *submission) {
    AddJobs *add = &submission->add;

    submission_release_name(submission);
    if (add->request.result == STORE_DONE && !add->duplicate.batch && !add->batch_is_gone) {
        scheduler_settle_drop(&submission->manager->scheduler, add->replaces, true);
        if (add->count > 0)
            events_tell_jobs(submission->manager, "submitted", admission_pool(&submission->admission),
                             (IdRange){add->first_id, add->first_id + add->count - 1});
        add->new_batch = false;
        add->first_position += add->count;
        return true;
    }
    submission_withdraw(submission);
    if (add->request.result == STORE_DONE && add->batch_is_gone)
        call_fail(TAKE(submission->call), ERROR_BATCH_CLOSED,
                  "its earlier jobs have just been deleted; try again");
    else if (add->request.result == STORE_DONE)
        submission_answer_with(submission, &add->duplicate);
    else if (add->request.result == STORE_UNCERTAIN)
        call_fail(TAKE(submission->call), ERROR_OUTCOME_UNKNOWN,
                  "the disk failed (%s); the job will not run now, but may be found after a restart",
                  add->request.problem);
    else
        fail_to_store(TAKE(submission->call), add->request.problem);
    return false;
}

json_t *submission_receipt(const Submission *submission, const char *key, int64_t id) {
    const Pool *pool = admission_pool(&submission->admission);
    json_t *receipt = json_object(), *warning = describe_standstill(&submission->manager->scheduler, pool);
    Usec timeout = submission->batch->timeout;

    /* What a running job waits for still starts. */
    if (submission->manager->scheduler.stopping && submission->admission.waiter &&
        !submission->admission.only_for_room)
        json_decref(TAKE(warning));
    if (!warning && pool_ready_workers(pool) == 0)
        warning = describe_start_failure(pool, caller_keeps_handler(submission->call, pool->name));
    if (!warning && timeout != NEVER && timeout > pool->limits.job_timeout)
        warning = json_sprintf("a timeout can only shorten the pool's, so the job has %s",
                               format_duration(pool->limits.job_timeout).text);
    put(receipt, key, json_integer(id));
    put(receipt, "warning", warning);
    return receipt;
}

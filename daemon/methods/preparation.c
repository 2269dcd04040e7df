/* What has to be looked up before a submission's jobs are queued. */
#include <inttypes.h>

#include "manager/holds.h"
#include "methods/pin.h"
#include "methods/submission.h"

static bool require_same_work(Call *call, const Batch *batch, const Duplicate *duplicate) {
    if (duplicate->differs && !duplicate->by_name && batch->key)
        call_fail(call, ERROR_BAD_INPUT, "the key %s is that of job %" PRId64 ", whose work is different",
                  batch->key, duplicate->first_job);
    return !duplicate->differs || duplicate->by_name || !batch->key;
}

void submission_answer_with(Submission *submission, const Duplicate *duplicate) {
    Call *call = TAKE(submission->call);

    if (!require_same_work(call, submission->batch, duplicate))
        return;
    if (submission->waits)
        pin_store(call_pin_map(call, duplicate->batch));
    if (submission->batch->kind == BATCH_MAPPED)
        call_reply(call,
                   json_pack("{sI sb sb ss* sI}", "batch", (json_int_t)duplicate->batch, "existing", true,
                             "closed", true, "label", duplicate->label[0] ? duplicate->label : NULL, "size",
                             (json_int_t)duplicate->size));
    else if (duplicate->first_job)
        call_reply(call, json_pack("{sI sb}", "id", (json_int_t)duplicate->first_job, "existing", true));
    else
        call_fail(call, ERROR_BAD_INPUT, "that name is taken by a map that is still reading its input");
}

static void on_looked_up(StoreRequest *request) {
    Submission *submission = OWNER(request, Submission, find.request);
    const Hold *hold = submission->admission.hold;
    Duplicate *duplicate = &submission->find.duplicate;

    duplicate->by_name |= submission->adopts && duplicate->differs;
    bool ok = require_written(submission->call, request) &&
              require_same_work(submission->call, submission->batch, duplicate);

    if (ok && !duplicate->batch && hold && hold->unknown) {
        fail_no_such_job(submission->call, hold->unknown);
        ok = false;
    }
    submission->prepared(submission, ok);
}

void submission_prepare(Submission *submission, BatchId resumed) {
    Batch *batch = submission->batch;
    const Hold *hold = submission->admission.hold =
        holds_open(submission->manager, batch, submission->add.due);

    submission->find = (FindDuplicate){.batch = batch, .payload = submission->add.items, .resumed = resumed};
    if (batch->key || batch->unique || resumed || (hold && hold->open_questions > 0))
        store_find_duplicate(submission->manager->store, &submission->find, on_looked_up);
    else
        submission->prepared(submission, true);
}

static void on_single_prepared(Submission *submission, bool ok) {
    if (ok && submission->find.duplicate.batch)
        submission_answer_with(submission, &submission->find.duplicate);
    if (ok && submission->call)
        submission_queue(submission, 1);
    else
        submission->queued(submission, false);
}

void submission_begin_single(Submission *submission) {
    submission->prepared = on_single_prepared;
    submission_prepare(submission, 0);
}

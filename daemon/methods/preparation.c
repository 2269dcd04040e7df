/* What has to be looked up before a submission's jobs are queued. */
#include <inttypes.h>

#include "manager/gates.h"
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
    if (submission->batch->mode == BATCH_MAPPED)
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
    Submission *submission = container_of(request, Submission, find.request);
    const Gate *gate = submission->admission.gate;
    Duplicate *duplicate = &submission->find.duplicate;

    duplicate->by_name |= submission->adopts && duplicate->differs;
    bool ok = require_written(submission->call, request) &&
              require_same_work(submission->call, submission->batch, duplicate);

    if (ok && !duplicate->batch && gate && gate->unknown) {
        fail_no_such_job(submission->call, gate->unknown);
        ok = false;
    }
    submission->prepared(submission, ok);
}

static bool share_a_name(const Batch *a, const Batch *b) {
    return a->owner.uid == b->owner.uid &&
           ((a->key && b->key && streq(a->key, b->key)) ||
            (a->unique && b->unique && streq(a->unique, b->unique) && streq(a->pool, b->pool)));
}

/* A running job does not wait behind one that waits for room, since the room may be that job's to lend. */
static Submission *namesake_to_wait_for(const Submission *submission) {
    LIST_FOR_EACH(Submission, other, &submission->manager->named_submissions, in_turns)
        if (share_a_name(submission->batch, other->batch) &&
            !(other->admission.in_line && calling_job(submission->call)))
            return other;
    return NULL;
}

static void on_gone_while_waiting(Hook *hook) {
    Submission *submission = container_of(hook, Submission, gone_while_waiting);

    list_remove(&TAKE(submission->awaited)->namesakes, &submission->in_turns);
    call_reply(TAKE(submission->call), json_object());
    submission->prepared(submission, false);
}

static void look_up_in_turn(Submission *submission) {
    submission->awaited = namesake_to_wait_for(submission);
    if (submission->awaited) {
        list_append(&submission->awaited->namesakes, &submission->in_turns);
        submission->gone_while_waiting.fire = on_gone_while_waiting;
        if (!submission->call->oneway)
            call_park(submission->call, &submission->gone_while_waiting);
        return;
    }
    call_unpark(submission->call);
    submission->holds_name = true;
    list_append(&submission->manager->named_submissions, &submission->in_turns);
    store_find_duplicate(submission->manager->store, &submission->find, on_looked_up);
}

void submission_review_namesakes(Submission *submission) {
    List namesakes = TAKE(submission->namesakes);

    for (Submission *next; (next = LIST_POP(&namesakes, Submission, in_turns));)
        look_up_in_turn(next);
}

void submission_release_name(Submission *submission) {
    if (TAKE(submission->holds_name))
        list_remove(&submission->manager->named_submissions, &submission->in_turns);
    submission_review_namesakes(submission);
}

void submission_prepare(Submission *submission, BatchId resumed) {
    Batch *batch = submission->batch;
    const AddJobs *add = &submission->add;
    const Gate *gate = submission->admission.gate = gates_open(submission->manager, batch, add->due);

    submission->find =
        (FindDuplicate){.batch = batch, .payload = {add->items, add->digest}, .resumed = resumed};
    if (batch->key || batch->unique)
        look_up_in_turn(submission);
    else if (resumed || (gate && gate->open_lookups > 0))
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

/* OpenBatch, of a new batch or of one that is taken up again. */
#include <inttypes.h>

#include "manager/gates.h"
#include "methods/describe.h"
#include "methods/feed.h"
#include "methods/request.h"

static void begin_feeding(Feed *feed) {
    Submission *submission = &feed->submission;
    Call *call = submission->call;
    json_t *receipt = submission_receipt(submission, "batch", submission->batch->id);

    if (submission->find.duplicate.batch) {
        put(receipt, "existing", json_true());
        put(receipt, "complete", json_boolean(feed->takes_no_more));
        put(receipt, "label", json_string(feed->label));
        put(receipt, "size", json_integer(submission->add.first_position));
    }
    if (call->session)
        feed_disconnect(call->session);
    call->session = &feed->session;
    call->session_size = batch_size(submission->batch);
    call_reply(TAKE(submission->call), receipt);
}

static void on_stored(StoreRequest *request) {
    Feed *feed = container_of(request, Feed, submission.add.request);

    if (submission_confirm(&feed->submission)) {
        begin_feeding(feed);
        return;
    }
    list_remove(&feed->submission.manager->open_inputs, &feed->open_input.node);
    feed_free(feed);
}

/* Its new jobs are stored with its options, so they have to be queued by those too. */
static void adopt_batch(Submission *submission) {
    Admission asked = submission->admission;

    batch_unref(&submission->batch);
    submission->batch = submission->add.batch = TAKE(submission->find.earlier);
    submission->add.new_batch = false;

    Admission stored = gates_admission(submission->manager, submission->batch, submission->add.due);
    submission->admission.subqueue = stored.subqueue;
    submission->admission.gate = stored.gate;
    submission->admission.batch = stored.batch;
    admission_clear(&submission->manager->scheduler, &asked);
}

static void take_up(Feed *feed, const Duplicate *duplicate) {
    Submission *submission = &feed->submission;
    bool resumes = submission->find.resumed;

    adopt_batch(submission);
    submission->add.first_position = duplicate->size;
    submission->add.digest = duplicate->digest;
    feed->known_items = resumes ? 0 : duplicate->size;
    feed->digest = resumes ? duplicate->digest : 0;
    feed->takes_no_more = duplicate->input == INPUT_COMPLETE;
    if (feed->takes_no_more)
        feed->input = submission->add.input = INPUT_COMPLETE;
    free(feed->label);
    feed->label = duplicate->label[0] ? xstrdup(duplicate->label) : NULL;
    idset_remove(&submission->manager->orphaned_batches, duplicate->batch);
}

/* Answers the call unless the earlier batch can be taken up. */
static void check_duplicate(Submission *submission) {
    const FindDuplicate *find = &submission->find;
    const Duplicate *duplicate = &find->duplicate;
    bool is_fed = duplicate->batch && open_inputs_find(submission->manager, duplicate->batch);

    if (find->resumed &&
        (!duplicate->batch || duplicate->differs || is_fed || duplicate->input == INPUT_CANCELLED)) {
        call_fail(TAKE(submission->call), ERROR_BATCH_CLOSED,
                  "no more items are taken, as the jobs were cancelled or deleted");
    } else if (duplicate->by_name || is_fed) {
        submission_answer_with(submission, duplicate);
    } else if (find->halted_by) {
        call_fail(TAKE(submission->call), ERROR_BATCH_CLOSED,
                  "the map with this key has halted at job %" PRId64
                  "; it takes more items once `wpctl retry` has run that again",
                  find->halted_by);
    } else if (duplicate->batch && duplicate->input != INPUT_COMPLETE) {
        CLEANUP(subqueue_unref) Subqueue *subqueue = require_subqueue(submission->call, find->earlier);
        if (!subqueue)
            submission->call = NULL;
    }
}

static void on_prepared(Submission *submission, bool ok) {
    Feed *feed = container_of(submission, Feed, submission);
    const Duplicate *duplicate = &submission->find.duplicate;

    if (ok)
        check_duplicate(submission);
    if (!ok || !submission->call) {
        feed_free(feed);
        return;
    }
    if (duplicate->batch)
        take_up(feed, duplicate);
    if (submission->waits) {
        feed->pin = pin_of_map(&submission->manager->pins, submission->call->peer.pid, submission->batch->id);
        pin_store(feed->pin);
    }
    feed->open_input.batch = submission->batch->id;
    feed->open_input.waiter = duplicate->batch ? 0 : feed->wait.waiter;
    list_append(&submission->manager->open_inputs, &feed->open_input.node);
    store_add_jobs(submission->manager->store, &submission->add, on_stored);
}

void method_open_batch(Call *call) {
    Feed *feed = NEW(Feed);
    Submission *submission = &feed->submission;
    bool waits = params_bool(call, "waits");
    BatchId resumed = params_integer(call, "resume", 1, ID_MAX, 0);
    bool adopts = params_bool(call, "adopt");

    *feed = (Feed){.open_input.cancel = feed_cancel, .session.fire = feed_disconnect, .input = INPUT_OPEN};
    if (!submission_read(submission, call, BATCH_MAPPED)) {
        feed_free(feed);
        return;
    }
    submission->waits = waits;
    submission->adopts = adopts;
    submission->prepared = on_prepared;
    submission->queued = feed_queued;
    submission->admission.waiter = calling_job(call);
    submission->add.input = INPUT_OPEN;
    feed->label = xstrdup(submission->batch->label);
    feed->wait =
        (Wait){.jobs = &feed->jobs, .one_subqueue = true, .waiter = waits ? submission->admission.waiter : 0};
    submission_prepare(submission, resumed);
}

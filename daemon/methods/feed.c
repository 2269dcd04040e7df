/* OpenBatch and AddItems. */
#include "methods/feed.h"

#include <inttypes.h>

#include "manager/endings.h"
#include "methods/submission.h"

/* Jobs for one commit, so that a large call keeps no other job's start or end waiting for long. */
static const int64_t PIECE_SIZE_MAX = 2048;

typedef struct Feed {
    ListNode in_manager;
    Submission submission;
    Hook session;
    char *label;
    bool closed;

    /* The call in progress. */
    Call *call;
    Hook hangup;
    Buffer items;
    const char *next_item;
    int64_t items_left;
    bool last;
} Feed;

static void cut_short(Feed *feed) {
    if (!feed->closed)
        endings_cut_batch_short(feed->submission.manager, feed->submission.batch->id);
    feed->closed = true;
}

static void feed_free(Feed *feed) {
    submission_free(&feed->submission);
    buffer_free(&feed->items);
    free(feed->label);
    free(feed);
}

static void on_disconnect(Hook *session) {
    Feed *feed = OWNER(session, Feed, session);

    cut_short(feed);
    list_remove(&feed->submission.manager->feeds, &feed->in_manager);
    feed_free(feed);
}

static void refuse_items(Feed *feed) {
    scheduler_leave_line(&feed->submission.admission);
    call_fail(TAKE(feed->call), ERROR_BATCH_CLOSED, "the jobs were cancelled, so no more items are taken");
}

static void on_hangup(Hook *hook) {
    refuse_items(OWNER(hook, Feed, hangup));
}

static void add_piece(Feed *feed);

static void on_piece_stored(StoreRequest *request) {
    Feed *feed = OWNER(request, Feed, submission.add.request);
    const AddJobs *add = &feed->submission.add;

    if (!submission_confirm(&feed->submission, feed->call)) {
        feed->call = NULL;
        cut_short(feed);
        return;
    }
    if (add->input == INPUT_COMPLETE) {
        feed->closed = true;
        manager_notify(feed->submission.manager, 0, 0);
    }
    if (feed->items_left > 0)
        add_piece(feed);
    else
        call_reply(TAKE(feed->call),
                   json_pack("{ss? sI}", "label", feed->label, "size", (json_int_t)add->first_position));
}

static void add_piece(Feed *feed) {
    Submission *submission = &feed->submission;
    AddJobs *add = &submission->add;

    if (feed->closed || call_is_abandoned(feed->call)) {
        refuse_items(feed);
        return;
    }
    if (submission_queue(submission, MIN(feed->items_left, PIECE_SIZE_MAX)) == 0 && feed->items_left > 0) {
        scheduler_join_line(&submission->admission);
        call_park(feed->call, &feed->hangup);
        return;
    }
    add->label = NULL;
    if (!feed->label && add->count > 0)
        add->label = feed->label = xasprintf("map-%" PRId64, add->first_id);
    add->items = feed->next_item;
    for (int64_t i = 0; i < add->count; i++)
        feed->next_item += strlen(feed->next_item) + 1;
    feed->items_left -= add->count;
    add->input = feed->last && feed->items_left == 0 ? INPUT_COMPLETE : INPUT_OPEN;
    store_add_jobs(submission->manager->store, add, on_piece_stored);
}

static void on_room(Admission *admission) {
    Feed *feed = OWNER(admission, Feed, submission.admission);

    call_unpark(feed->call);
    add_piece(feed);
}

void method_add_items(Call *call) {
    Feed *feed = OWNER_OR_NULL(call->session, Feed, session);

    if (!feed) {
        call_fail(call, ERROR_BATCH_CLOSED, "this connection has no open batch; call OpenBatch first");
        return;
    }
    buffer_free(&feed->items);
    params_require(call, "items");
    feed->items_left = params_words(call, "items", &feed->items);
    feed->next_item = buffer_text(&feed->items);
    feed->last = params_bool(call, "last");
    if (!params_accept(call))
        return;
    feed->call = call;
    add_piece(feed);
}

static void on_batch_stored(StoreRequest *request) {
    Feed *feed = OWNER(request, Feed, submission.add.request);
    Call *call = TAKE(feed->call);

    if (!submission_confirm(&feed->submission, call)) {
        feed_free(feed);
        return;
    }
    if (call->session)
        on_disconnect(call->session);
    call->session = &feed->session;
    list_append(&call->manager->feeds, &feed->in_manager);
    call_reply(call, submission_receipt(&feed->submission, "batch", feed->submission.batch->id));
}

void method_open_batch(Call *call) {
    Feed *feed = NEW(Feed);

    *feed = (Feed){.call = call, .session.fire = on_disconnect, .hangup.fire = on_hangup};
    if (!submission_read(&feed->submission, call, BATCH_MAPPED)) {
        feed_free(feed);
        return;
    }
    feed->label = xstrdup(feed->submission.batch->label);
    feed->submission.admission.admit = on_room;
    feed->submission.add.input = INPUT_OPEN;
    store_add_jobs(call->manager->store, &feed->submission.add, on_batch_stored);
}

static bool feed_matches(const Feed *feed, const Selection *selection) {
    const Batch *batch = feed->submission.batch;

    return selection->ids.size == 0 && state_in(JOB_QUEUED, selection->states) &&
           (selection->any_owner || selection->owner == batch->owner.uid) &&
           (!selection->batch || selection->batch == batch->id) &&
           (!selection->pool || streq(selection->pool, batch->pool)) &&
           (!selection->label || (feed->label && streq(selection->label, feed->label)));
}

void feeds_close(Manager *manager, const Selection *selection) {
    LIST_FOR_EACH(Feed, feed, &manager->feeds, in_manager) {
        if (!feed_matches(feed, selection))
            continue;
        cut_short(feed);
        if (feed->submission.admission.share)
            refuse_items(feed);
    }
}

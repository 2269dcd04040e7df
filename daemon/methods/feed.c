/* AddItems. */
#include "methods/feed.h"

#include <endian.h>
#include <inttypes.h>

#include "core/command.h"
#include "manager/endings.h"
#include "manager/open_inputs.h"
#include "methods/describe.h"
#include "methods/submission.h"
#include "proto/message.h"
#include "proto/value_hash.h"

/* Jobs for one commit, so that a large call keeps no other job's start or end waiting for long. */
static const int64_t PIECE_SIZE_MAX = 8192;

/* When the daemon exits, the batch stays open for the next one. */
static void close_input(Feed *feed, InputState input) {
    Manager *manager = feed->submission.manager;

    if (feed->input != INPUT_OPEN)
        return;
    if (!manager->scheduler.closed || input == INPUT_CANCELLED)
        endings_close_input(manager, feed->submission.batch->id, input);
    feed->input = input;
}

static void cut_short(Feed *feed) {
    close_input(feed, INPUT_CUT_SHORT);
}

void feed_free(Feed *feed) {
    scheduler_withdraw_wait(&feed->submission.manager->scheduler, &feed->wait);
    submission_free(&feed->submission);
    pin_unref(&feed->pin);
    idset_free(&feed->jobs);
    words_free(&feed->items);
    free(feed->label);
    free(feed);
}

void feed_disconnect(Hook *session) {
    Feed *feed = container_of(session, Feed, session);

    cut_short(feed);
    if (feed->submission.add.first_position == 0)
        retention_note_ending(feed->submission.manager, admission_pool(&feed->submission.admission),
                              JOB_CANCELLED);
    list_remove(&feed->submission.manager->open_inputs, &feed->open_input.node);
    feed_free(feed);
}

static Call *end_call(Feed *feed) {
    words_free(&feed->items);
    return TAKE(feed->submission.call);
}

static void refuse_items(Feed *feed) {
    scheduler_leave_line(&feed->submission.manager->scheduler, &feed->submission.admission);
    call_fail(end_call(feed), ERROR_BATCH_CLOSED, "no more items are taken, as %s",
              feed->input == INPUT_COMPLETE ? "the last was sent"
                                            : "the jobs were cancelled or some were refused");
}

static json_t *describe_progress(const Feed *feed) {
    return json_pack("{ss? sI}", "label", feed->label, "size",
                     (json_int_t)feed->submission.add.first_position);
}

static void pass_item(Feed *feed) {
    const Batch *batch = feed->submission.batch;
    size_t size = strlen(feed->next_item) + 1;

    if (batch->key && batch->digests_values) {
        uint64_t value = htole64(json_value_hash(feed->next_item));
        feed->digest = hash_more(feed->digest, (const char *)&value, sizeof value);
    } else if (batch->key) {
        feed->digest = hash_more(feed->digest, feed->next_item, size);
    }
    feed->next_item += size;
    feed->items_left--;
}

/* Returns whether they are the same so far. */
static bool pass_known_items(Feed *feed) {
    for (; feed->known_items > 0 && feed->items_left > 0; feed->known_items--)
        pass_item(feed);
    if (feed->known_items > 0)
        return !feed->last;
    return feed->digest == feed->submission.add.digest && !(feed->takes_no_more && feed->items_left > 0);
}

static void add_piece(Feed *feed) {
    if (feed->input != INPUT_OPEN || call_is_abandoned(feed->submission.call)) {
        refuse_items(feed);
    } else if (feed->items_left > 0) {
        submission_queue(&feed->submission, MIN(feed->items_left, PIECE_SIZE_MAX));
    } else {
        feed->submission.add.count = 0;
        feed_queued(&feed->submission, true);
    }
}

static void on_piece_stored(StoreRequest *request) {
    Feed *feed = container_of(request, Feed, submission.add.request);
    const AddJobs *add = &feed->submission.add;

    if (!submission_confirm(&feed->submission)) {
        end_call(feed);
        cut_short(feed);
        return;
    }
    if (add->input == INPUT_COMPLETE)
        feed->input = INPUT_COMPLETE;
    observers_tell_all(feed->submission.manager);
    if (feed->items_left > 0)
        add_piece(feed);
    else
        call_reply(end_call(feed), describe_progress(feed));
}

static bool await_piece(Feed *feed) {
    Submission *submission = &feed->submission;

    if (!feed->wait.waiter)
        return true;
    for (int64_t i = 0; i < submission->add.count; i++)
        idset_add(&feed->jobs, submission->add.first_id + i);
    if (require_no_deadlock(submission->call,
                            scheduler_begin_wait(&submission->manager->scheduler, &feed->wait)))
        return true;
    submission_withdraw(submission);
    return false;
}

void feed_queued(Submission *submission, bool ok) {
    Feed *feed = container_of(submission, Feed, submission);
    AddJobs *add = &submission->add;

    if (!ok || !await_piece(feed)) {
        end_call(feed);
        cut_short(feed);
        return;
    }
    add->label = NULL;
    if (!feed->label && add->count > 0)
        add->label = feed->label = xasprintf("map-%" PRId64, add->first_id);
    add->items = feed->next_item;
    for (int64_t i = 0; i < add->count; i++)
        pass_item(feed);
    add->digest = feed->digest;
    add->input = feed->last && feed->items_left == 0 ? INPUT_COMPLETE : INPUT_OPEN;
    store_add_jobs(submission->manager->store, add, on_piece_stored);
}

static void check_items(Call *call, const Feed *feed) {
    Template template = batch_template(feed->submission.batch);
    const char *longest = "";
    size_t length = 0;

    FOR_EACH_WORD(item, &feed->items) {
        AUTO_FREE char *problem = template.colsep ? template_check_item(template, item) : NULL;
        if (problem)
            params_complain(call, "items", "an item cannot be used: %s", problem);
        if (strlen(item) > length)
            length = strlen(longest = item);
    }
    if (template_size(template, longest) > COMMAND_SIZE_MAX)
        params_complain(call, "items", "an item would make the command longer than %s",
                        format_size(COMMAND_SIZE_MAX).text);
}

static void read_items(Call *call, Feed *feed) {
    if (feed->submission.batch->kind == KIND_PAYLOAD) {
        Slice lines = params_verbatim(call, "payloads");
        buffer_add(&feed->items.bytes, lines.data, lines.size);
        feed->items_left = buffer_replace(&feed->items.bytes, 0, '\n', '\0');
    } else {
        feed->items_left = params_words(call, "items", &feed->items);
        check_items(call, feed);
    }
    feed->next_item = words_first(&feed->items);
}

static void refuse_different_input(Feed *feed) {
    const Submission *submission = &feed->submission;
    int64_t size = submission->add.first_position;

    if (feed->known_items == 0 && feed->digest == submission->add.digest)
        call_fail(end_call(feed), ERROR_BAD_INPUT,
                  "the key %s is that of a map whose input is different: it ended after %" PRId64
                  " item%s, and this one goes on; give the further items to a map with another key",
                  submission->batch->key, size, plural(size));
    else
        call_fail(end_call(feed), ERROR_BAD_INPUT, "the key %s is that of a map whose input is different",
                  submission->batch->key);
}

void method_add_items(Call *call) {
    Feed *feed = container_of_or_null(call->session, Feed, session);

    if (!feed) {
        call_fail(call, ERROR_BATCH_CLOSED, "this connection has no open batch; call OpenBatch first");
        return;
    }
    read_items(call, feed);
    feed->last = params_bool(call, "last");
    bool gives_up = params_bool(call, "cut_short");
    feed->submission.call = call;
    if (!params_accept(call)) {
        end_call(feed);
    } else if (gives_up) {
        cut_short(feed);
        call_reply(end_call(feed), describe_progress(feed));
    } else if (!pass_known_items(feed)) {
        cut_short(feed);
        refuse_different_input(feed);
    } else if (feed->known_items > 0 || feed->takes_no_more) {
        call_reply(end_call(feed), describe_progress(feed));
    } else {
        call_drop_parameters(call, feed->items.bytes.size);
        add_piece(feed);
    }
}

void feed_cancel(OpenInput *open_input) {
    Feed *feed = container_of(open_input, Feed, open_input);

    close_input(feed, INPUT_CANCELLED);
    if (feed->submission.admission.in_line)
        refuse_items(feed);
}

static bool feed_matches(const Feed *feed, const Selection *selection) {
    const Batch *batch = feed->submission.batch;

    return selection->ids.size == 0 && state_in(JOB_QUEUED, selection->states) &&
           (selection->any_owner || selection->owner == batch->owner.uid) &&
           (!selection->batch || selection->batch == batch->id) &&
           (!selection->pool || streq(selection->pool, batch->pool)) &&
           (!selection->label || (feed->label && streq(selection->label, feed->label)));
}

int64_t feeds_close(Manager *manager, const Selection *selection) {
    int64_t closed = 0;

    LIST_FOR_EACH(Feed, feed, &manager->open_inputs, open_input.node)
        if (feed->input == INPUT_OPEN && feed_matches(feed, selection)) {
            feed_cancel(&feed->open_input);
            closed++;
        }
    return closed;
}

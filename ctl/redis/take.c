#include "redis/take.h"

#include <sysexits.h>

#include "base/clock.h"
#include "proto/bytes.h"
#include "redis/entry.h"
#include "redis/report.h"
#include "view/jobs.h"

void take_free(Feeder *feeder, Take *take) {
    feeder->pace.held -= take->unanswered;
    list_remove(&feeder->takes, &take->node);
    for (int64_t position = 0; position < take->size; position++)
        free(take->ids[position]);
    client_close(&take->client);
    json_decref(take->items);
    free(take->ids);
    free(take->name);
    free(take);
}

/* What it still has goes back to the stream. */
static void take_close(Feeder *feeder, Take *take) {
    feeder_add_step(feeder, "close", take->name, NULL);
    take_free(feeder, take);
}

/* `ids` has a space between each two. */
static Take *take_open(Feeder *feeder, const char *name, const char *ids, json_t *items) {
    AUTO_FREE char *copy = xstrdup(ids);
    Buffer array = {0};
    Take *take = NEW(Take);

    *take = (Take){
        .name = xstrdup(name), .taken_at = monotonic_now(), .client = {feeder->options}, .items = items};
    for (char *rest = *ids ? copy : NULL, *id; (id = strsep(&rest, " ")); take->size++)
        buffer_add(&array, &(char *){xstrdup(id)}, sizeof(char *));
    take->ids = (char **)array.data;
    feeder->pace.held += take->unanswered = take->size;
    list_append(&feeder->takes, &take->node);

    json_t *parameters = json_copy(feeder->parameters);
    json_object_set_new(parameters, "key", json_string(name));
    feeder->lost_daemon |= !client_reconnect(&take->client, 0);
    if (take->client.connected)
        client_send(&take->client, "OpenBatch", parameters, false, NULL);
    else
        json_decref(parameters);
    return take;
}

void take_begin(Feeder *feeder, const char *name, const redisReply *entries, bool is_suspect) {
    AUTO_BUFFER Buffer ids = {0};
    AUTO_BUFFER Buffer payloads = {0};
    json_auto_t *arguments = !words_are_empty(&feeder->words) ? json_array() : NULL;
    bool some_are_dead = false;

    for (size_t i = 0; i < entries->elements; i++) {
        redisReply *const *entry = entries->element[i]->element;
        Slice payload = reply_text(entry[1]);
        AUTO_FREE char *problem = arguments ? entry_check_argument(&feeder->words, payload)
                                            : entry_add_payload(&payloads, payload, entry[2]->integer);
        some_are_dead |= problem != NULL;
        if (problem)
            feeder_add_step(feeder, "bury", entry[0]->str, problem);
        else
            buffer_printf(&ids, "%s%s", ids.size > 0 ? " " : "", entry[0]->str);
        if (!problem && arguments)
            json_array_append_new(arguments, bytes_to_json(payload.data, payload.size));
    }
    /* The record has to agree with the batch's positions before there is a batch. */
    if (some_are_dead) {
        feeder_add_step(feeder, ids.size > 0 ? "amend" : "close", name, ids.data);
        feeder_settle(feeder);
    }
    if (ids.size > 0 && feeder->link.context)
        take_open(feeder, name, ids.data,
                  json_pack("{sb sO* so*}", "last", true, "items", arguments, "payloads",
                            arguments ? NULL : verbatim_list_new(slice_of(&payloads))))
            ->is_suspect = is_suspect;
}

void take_resume(Feeder *feeder, const char *name, const char *ids, bool is_suspect) {
    take_open(feeder, name, ids, json_pack("{sb}", "cut_short", true))->is_suspect = is_suspect;
}

static char *take_id(Feeder *feeder, Take *take, int64_t position) {
    char *id = position < take->size ? TAKE(take->ids[position]) : NULL;

    take->unanswered -= id != NULL;
    feeder->pace.held -= id != NULL;
    return id;
}

static void accept_results(Feeder *feeder, Take *take, const json_t *outcome, Slice lines) {
    int64_t position = integer_of(outcome, "position"), job = integer_of(outcome, "id");

    for (Slice line; (line = slice_take_lines(&lines, 1)).size > 0; position++, job++) {
        AUTO_FREE char *id = take_id(feeder, take, position);
        if (id)
            report_result(feeder, id, job, (Slice){line.data, line.size - 1});
    }
}

static void accept_outcome(Feeder *feeder, Take *take, const json_t *outcome) {
    AUTO_FREE char *id = take_id(feeder, take, integer_of(outcome, "position"));

    if (!id)
        return;
    if (job_is(outcome, "interrupted")) {
        feeder_add_step(feeder, "lose", id, take->name);
    } else if (job_is(outcome, "dropped")) {
        feeder_add_step(feeder, "give_back", id, take->name);
        pace_note_given_back(&feeder->pace, monotonic_now());
    } else {
        /* It may have been cancelled just because another machine has the entry now. */
        report_outcome(feeder, id, outcome, job_is(outcome, "cancelled") ? take->name : NULL);
    }
}

static void accept_page(Feeder *feeder, Take *take, const json_t *page) {
    const json_t *outcome = NULL;
    size_t index = 0;
    int64_t before = feeder->finished;

    json_array_foreach(json_object_get(page, "outcomes"), index, outcome) {
        Slice results = verbatim_text(json_object_get(outcome, "results"));
        if (results.data)
            accept_results(feeder, take, outcome, results);
        else
            accept_outcome(feeder, take, outcome);
    }
    if (feeder->finished > before)
        pace_note_finished(&feeder->pace, feeder->finished - before, monotonic_now() - take->taken_at);
}

static void follow(Take *take) {
    take->stage = TAKE_FOLLOWING;
    client_send(&take->client, "Follow", json_pack("{sI}", "batch", (json_int_t)take->batch), true, NULL);
}

/* Returns whether the take goes on. */
static bool accept_reply(Feeder *feeder, Take *take, const json_t *reply) {
    if (take->stage == TAKE_FOLLOWING) {
        accept_page(feeder, take, reply);
        return take->client.continues;
    }
    if (take->stage == TAKE_OPENING)
        take->batch = integer_of(reply, "batch");
    if (take->stage == TAKE_ADDING || flag_of(reply, "closed")) {
        follow(take);
        return true;
    }
    take->stage = TAKE_ADDING;
    client_send(&take->client, "AddItems", TAKE(take->items), false, NULL);
    return true;
}

/* Returns whether the take goes on. Some of its items may have been stored, and those are followed. */
static bool accept_refusal(Feeder *feeder, Take *take, const Failure *failure) {
    if (feeder->pace.rest == 0 && failure->exit_code != EXIT_FAILURE)
        note("the daemon refuses entries, which go back to the stream: %s", failure->message);
    pace_note_given_back(&feeder->pace, monotonic_now());
    if (take->stage != TAKE_ADDING)
        return false;
    follow(take);
    return true;
}

void take_advance(Feeder *feeder, Take *take) {
    bool goes_on = true;

    do {
        Failure failure = {0};
        json_auto_t *reply = client_try_receive(&take->client, &failure);
        feeder->lost_daemon |= take->client.lost;
        if (!feeder->lost_daemon)
            goes_on = reply ? accept_reply(feeder, take, reply) : accept_refusal(feeder, take, &failure);
        failure_clear(&failure);
    } while (goes_on && !feeder->lost_daemon && inbox_unread(&take->client.in) > 0);
    if (!goes_on && !feeder->lost_daemon)
        take_close(feeder, take);
}

void take_offer_back(Feeder *feeder, Take *take) {
    if (take->batch)
        json_decref(feeder_ask(feeder, "Cancel",
                               json_pack("{sI sb sb s[s]}", "batch", (json_int_t)take->batch, "withdraw",
                                         true, "untried", true, "states", "queued")));
    take->offered_at = monotonic_now();
}

static json_t *list_unfinished(Feeder *feeder, const Take *take) {
    return feeder_list(feeder, json_pack("{sI s[sss]}", "batch", (json_int_t)take->batch, "states", "waiting",
                                         "queued", "running"));
}

bool take_awaits_only_retries(Feeder *feeder, const Take *take) {
    json_auto_t *jobs = take->stage == TAKE_FOLLOWING ? list_unfinished(feeder, take) : NULL;
    const json_t *job = NULL;
    size_t index = 0;
    int64_t count = 0;

    json_array_foreach(jobs, index, job)
        count += integer_of(job, "attempts") > 0 && !job_is(job, "running");
    return count > 0 && count == take->unanswered;
}

static bool is_among(const char *id, const redisReply *ids) {
    for (size_t i = 0; i < ids->elements; i++)
        if (streq(id, ids->element[i]->str))
            return true;
    return false;
}

void take_cancel_lost(Feeder *feeder, Take *take, const redisReply *held) {
    if (!take->batch || (int64_t)held->elements >= take->unanswered)
        return;
    take_offer_back(feeder, take);

    json_auto_t *jobs = list_unfinished(feeder, take);
    const json_t *job = NULL;
    size_t index = 0;
    json_array_foreach(jobs, index, job) {
        int64_t position = json_object_get(job, "position") ? integer_of(job, "position") : take->size;
        if (position < take->size && take->ids[position] && !is_among(take->ids[position], held))
            json_decref(feeder_ask(feeder, "Cancel", json_pack("{s[O]}", "ids", json_object_get(job, "id"))));
    }
}

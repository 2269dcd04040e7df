#include "redis/loop.h"

#include <inttypes.h>
#include <sysexits.h>

#include "base/clock.h"
#include "jobs.h"
#include "redis/take.h"
#include "signals.h"

static const Usec BEAT_INTERVAL = SECOND, HOARDED_AFTER = 2 * SECOND, OFFER_INTERVAL_MAX = 30 * SECOND,
                  DOORBELL_PATIENCE = 5 * SECOND;

static bool is_sound(const Work *work) {
    return work->feeder.link.context && !work->feeder.lost_daemon;
}

static void look_at_pool(Work *work) {
    Feeder *feeder = &work->feeder;
    const char *name = options_pool(feeder->options);
    json_auto_t *status = feeder_ask(feeder, "Status", json_pack("{ss}", "pool", name));
    json_t *pool = json_array_get(json_object_get(status, "pools"), 0);
    int64_t others = integer_of(pool, "running") + integer_of(pool, "queued") - feeder->pace.held;
    bool is_open = flag_of(pool, "configured") && !flag_of(pool, "paused") && !flag_of(status, "stopping") &&
                   flag_of(status, "store_healthy") && !work->is_stopping;

    feeder->pace.workers = is_open ? MAX(integer_of(pool, "max_workers") - MAX(others, 0), 0) : 0;
    json_decref(work->pool);
    work->pool = json_incref(pool);
}

static bool is_loading(const json_t *pool) {
    const json_t *worker = NULL;
    size_t index = 0;
    bool some_start = false;

    json_array_foreach(json_object_get(pool, "workers"), index, worker)
        some_start |= job_is(worker, "starting");
    return some_start && integer_of(pool, "running") == 0 && !text_of(pool, "start_failure");
}

static void give_back_hoard(Work *work) {
    Feeder *feeder = &work->feeder;
    bool is_closed = feeder->pace.workers == 0;
    Usec now = monotonic_now();

    if (!is_closed && (integer_of(work->pool, "queued") == 0 || is_loading(work->pool)))
        return;
    /* Ever less often, as its jobs are most likely all running. */
    LIST_FOR_EACH(Take, take, &feeder->takes, node) {
        Usec pause = take->offered_at ? MIN((take->offered_at - take->taken_at) / 2, OFFER_INTERVAL_MAX) : 0;
        if (work->is_stopping ||
            (now >= take->offered_at + pause && (is_closed || now - take->taken_at > HOARDED_AFTER)))
            take_offer_back(feeder, take, is_closed);
    }
}

static void reconcile(Feeder *feeder, const redisReply *records) {
    json_auto_t *unknown = json_object();
    const char *name = NULL;
    const json_t *index = NULL;

    for (size_t i = 0; i < records->elements; i++)
        json_object_set_new(unknown, records->element[i]->element[0]->str, json_integer((json_int_t)i));
    LIST_FOR_EACH(Take, take, &feeder->takes, node) {
        index = json_object_get(unknown, take->name);
        take_cancel_lost(feeder, take,
                         index ? records->element[json_integer_value(index)]->element[2] : &(redisReply){0});
        json_object_del(unknown, take->name);
    }
    json_object_foreach(unknown, name, index) {
        redisReply *const *record = records->element[json_integer_value(index)]->element;
        take_resume(feeder, name, record[1]->str, record[3]->integer);
    }
}

static void take_over(Feeder *feeder, const redisReply *machines, Usec present_for) {
    for (size_t i = 0; i < machines->elements; i++) {
        AUTO_REQUEST Request request = feeder_request(feeder, "take_over", machines->element[i]->str);
        request_add_number(&request, present_for / MSEC);
        freeReplyObject(link_call(&feeder->link, &request));
    }
}

static void beat(Work *work) {
    Feeder *feeder = &work->feeder;
    Usec now = monotonic_now();
    json_auto_t *record =
        json_pack("{ss sI ss? sb sI sI sI}", "instance", work->instance, "takeover",
                  (json_int_t)(work->takeover / MSEC), "pool", text_of(work->pool, "name"), "handler",
                  feeder->words.size == 0, "workers", (json_int_t)feeder->pace.workers, "held",
                  (json_int_t)feeder->pace.held, "finished", (json_int_t)feeder->finished);
    AUTO_FREE char *text = json_dumps(record, JSON_COMPACT);
    AUTO_REQUEST Request request = feeder_request(feeder, "beat", feeder->machine);

    /* A server that stood still has heard from no one, and taking over is of no use without room. */
    if (now - work->next_beat > work->takeover / 2)
        work->present_since = now;
    Usec present_for = feeder->pace.workers > 0 ? now - work->present_since : 0;
    request_add_text(&request, text);
    request_add_number(&request, !work->has_joined);
    request_add_number(&request, present_for / MSEC);
    request_add_number(&request, work->keep / MSEC);
    request_add_number(&request, work->keep_max);

    AUTO_REPLY redisReply *reply = link_call(&feeder->link, &request);
    if (reply && reply->type == REDIS_REPLY_NIL)
        die(EX_CONFIG, "another feeder has joined as %s; give each its own --name", feeder->machine);
    if (reply) {
        reconcile(feeder, reply->element[0]);
        take_over(feeder, reply->element[1], present_for);
        work->has_joined = true;
    }
    work->next_beat = now + MIN(BEAT_INTERVAL, work->takeover / 4);
    work->is_dry = false;
}

static void listen_after(Work *work, const char *id) {
    AUTO_REQUEST Request request = read_request(work->doorbell.server->stream, id, 1, DOORBELL_PATIENCE);

    if (work->is_listening || (!work->doorbell.context && !link_open(&work->doorbell)))
        return;
    link_send(&work->doorbell, &request);
    work->is_listening = work->doorbell.context;
}

static void take_entries(Work *work, int64_t room) {
    Feeder *feeder = &work->feeder;
    AUTO_FREE char *name = xasprintf("%s-%" PRId64, work->instance, ++work->takes_made);
    AUTO_REQUEST Request request = feeder_request(feeder, "take", feeder->machine);
    bool has_suspect = false;

    LIST_FOR_EACH(Take, take, &feeder->takes, node)
        has_suspect |= take->is_suspect;
    request_add_text(&request, name);
    request_add_number(&request, room);
    request_add_number(&request, !has_suspect);

    AUTO_REPLY redisReply *reply = link_call(&feeder->link, &request);
    work->is_dry = !reply || reply->type == REDIS_REPLY_NIL || reply->element[2]->str;
    if (!reply || reply->type == REDIS_REPLY_NIL)
        return;
    take_begin(feeder, name, reply->element[0], reply->element[1]->integer);
    if (work->is_dry)
        listen_after(work, reply->element[2]->str);
}

static void on_signal(Work *work) {
    Feeder *feeder = &work->feeder;

    if (work->is_stopping || !is_sound(work))
        exit(EXIT_SUCCESS);
    signals_next(work->signals);
    work->is_stopping = true;
    work->next_beat = monotonic_now();
    if (feeder->pace.held > 0)
        note("stopping when the running jobs have ended; a second signal leaves them to the next feeder");
}

static void await_events(Work *work, Usec deadline) {
    Feeder *feeder = &work->feeder;
    AUTO_FREE struct pollfd *events = xcalloc(feeder->takes.size + 2, sizeof *events);
    struct pollfd *event = events;

    LIST_FOR_EACH(Take, take, &feeder->takes, node)
        *event++ = (struct pollfd){take->client.fd, POLLIN, 0};
    event[0] = (struct pollfd){work->is_listening ? work->doorbell.context->fd : -1, POLLIN, 0};
    event[1] = (struct pollfd){work->signals, POLLIN, 0};
    poll_until(events, feeder->takes.size + 2, deadline);

    event = events;
    LIST_FOR_EACH(Take, take, &feeder->takes, node)
        if ((event++)->revents)
            take_advance(feeder, take);
    if (event[0].revents) {
        freeReplyObject(link_receive(&work->doorbell));
        work->is_listening = false;
        work->is_dry &= !work->doorbell.context;
    }
    if (event[1].revents)
        on_signal(work);
}

static void serve(Work *work) {
    Feeder *feeder = &work->feeder;

    work->present_since = work->next_beat = monotonic_now();
    while (is_sound(work) && !(work->is_stopping && feeder->takes.size == 0)) {
        if (monotonic_now() >= work->next_beat) {
            look_at_pool(work);
            give_back_hoard(work);
            beat(work);
        }
        int64_t room = work->is_dry ? 0 : pace_room(&feeder->pace, monotonic_now());
        if (room > 0 && is_sound(work))
            take_entries(work, room);
        if (is_sound(work))
            await_events(work, room > 0 ? 0 : work->next_beat);
        feeder_settle(feeder);
    }
}

/* It is silent meanwhile, so others take over if this lasts. */
static void reconnect(Work *work) {
    Feeder *feeder = &work->feeder;

    LIST_FOR_EACH(Take, take, &feeder->takes, node)
        take_free(feeder, take);
    link_close(&work->doorbell);
    work->is_listening = false;
    if (feeder->lost_daemon)
        note("the daemon has gone; waiting for it to come back");
    while (feeder->lost_daemon) {
        if (poll(&(struct pollfd){work->signals, POLLIN, 0}, 1, 100) > 0 || work->is_stopping)
            exit(EXIT_SUCCESS);
        feeder->lost_daemon = !client_reconnect(&feeder->control, 0);
    }
    if (!feeder->link.context && (work->is_stopping || !link_reopen(&feeder->link, NEVER, work->signals)))
        exit(EXIT_SUCCESS);
}

void work_serve(Work *work) {
    Feeder *feeder = &work->feeder;

    reconnect(work);
    link_check_durability(&feeder->link);
    note("%s takes entries from %s at %s", feeder->machine, feeder->options->stream,
         feeder->link.server->url);
    for (serve(work); !is_sound(work); serve(work))
        reconnect(work);
    feeder_add_step(feeder, "leave", work->instance, NULL);
    feeder_settle(feeder);
}

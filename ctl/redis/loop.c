#include "redis/loop.h"

#include <inttypes.h>
#include <sysexits.h>

#include "base/clock.h"
#include "cli/signals.h"
#include "redis/take.h"
#include "view/jobs.h"

static const Usec BEAT_INTERVAL = SECOND, HOARDED_AFTER = 2 * SECOND, OFFER_INTERVAL_MAX = 30 * SECOND,
                  DOORBELL_PATIENCE = 5 * SECOND, LOOK_INTERVAL_MIN = 5 * MSEC;

static const int OFFERS_A_BEAT = 32;

static bool is_sound(const Work *work) {
    return work->feeder.link.context && !work->feeder.lost_daemon;
}

/* The pool's counts include the jobs of others. But those of the feeder's jobs that the running and queued
 * ones cannot account for must be waiting. */
static int64_t count_backing_off(const Feeder *feeder, int64_t active, int64_t waiting) {
    int64_t stored = 0;

    LIST_FOR_EACH(Take, take, &feeder->takes, node)
        stored += take->stage == TAKE_FOLLOWING ? take->unanswered : 0;
    return MIN(MAX(stored - active, 0), waiting);
}

static void look_again_in(Work *work, Usec interval) {
    work->look_interval = MIN(MAX(interval, LOOK_INTERVAL_MIN), BEAT_INTERVAL);
    work->next_look = monotonic_now() + work->look_interval;
}

static void look_at_pool(Work *work) {
    Feeder *feeder = &work->feeder;
    Pace *pace = &feeder->pace;
    const char *name = options_pool(feeder->options);
    json_auto_t *status = feeder_ask(feeder, "Status", json_pack("{ss}", "pool", name));
    json_t *pool = json_array_get(json_object_get(status, "pools"), 0);
    int64_t active = integer_of(pool, "running") + integer_of(pool, "queued"),
            waiting = integer_of(pool, "waiting");
    bool is_open = flag_of(pool, "configured") && !flag_of(pool, "paused") && !flag_of(status, "stopping") &&
                   flag_of(status, "store_healthy") && !work->is_stopping;

    pace->backing_off = count_backing_off(feeder, active, waiting);
    int64_t others = active - (pace->held - pace->backing_off);
    pace->workers = is_open ? MAX(integer_of(pool, "max_workers") - MAX(others, 0), 0) : 0;

    /* The daemon does not report an attempt that will be retried, so the feeder looks often while they occur.
     */
    look_again_in(work, waiting == integer_of(work->pool, "waiting") ? 2 * work->look_interval : 0);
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
    /* Each offer waits for the daemon, and a thousand old takes may hold nothing but retries. So a beat makes
     * only a few offers, beginning with the newest take. */
    int offers = 0;
    for (const ListNode *node = feeder->takes.last; node; node = node->previous) {
        Take *take = container_of(node, Take, node);
        /* Ever less often, as its jobs are most likely all running. */
        Usec pause = take->offered_at ? MIN((take->offered_at - take->taken_at) / 2, OFFER_INTERVAL_MAX) : 0;
        bool is_due = now >= take->offered_at + pause && (is_closed || now - take->taken_at > HOARDED_AFTER);
        if (work->is_stopping || (is_due && offers++ < OFFERS_A_BEAT))
            take_offer_back(feeder, take);
    }
}

/* Once for each take, or quick retries could keep a feeder from ever stopping. */
static void find_takes_to_leave(Feeder *feeder) {
    LIST_FOR_EACH(Take, take, &feeder->takes, node)
        take->can_be_left = take->can_be_left || take_awaits_only_retries(feeder, take);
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
                  words_are_empty(&feeder->words), "workers", (json_int_t)feeder->pace.workers, "held",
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
    if (feeder->pace.backing_off > 0)
        look_again_in(work, 0); /* these may fail too */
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

static int64_t room_now(Work *work) {
    const Pace *pace = &work->feeder.pace;

    if (work->is_dry)
        return 0;
    /* Entries that were backing off may have run since, and their places must not be filled twice. */
    if (monotonic_now() >= work->next_look || (pace->backing_off > 0 && pace_room(pace, monotonic_now()) > 0))
        look_at_pool(work);
    return pace_room(pace, monotonic_now());
}

static bool may_stop(const Work *work) {
    if (!work->is_stopping)
        return false;
    LIST_FOR_EACH(Take, take, &work->feeder.takes, node)
        if (!take->can_be_left)
            return false;
    return true;
}

static void serve(Work *work) {
    Feeder *feeder = &work->feeder;

    work->present_since = work->next_beat = monotonic_now();
    while (is_sound(work) && !may_stop(work)) {
        if (monotonic_now() >= work->next_beat) {
            look_at_pool(work);
            give_back_hoard(work);
            beat(work);
            if (work->is_stopping)
                find_takes_to_leave(feeder);
        }
        int64_t room = room_now(work);
        if (room > 0 && is_sound(work))
            take_entries(work, room);
        Usec due = work->is_dry ? work->next_beat : MIN(work->next_beat, work->next_look);
        if (is_sound(work))
            await_events(work, room > 0 || may_stop(work) ? 0 : due);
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
    if (feeder->pace.held > 0)
        note("leaving %" PRId64
             " job%s to be retried here; other machines take over unless a feeder is back within %s",
             feeder->pace.held, plural(feeder->pace.held), format_duration(work->takeover).text);
    feeder_add_step(feeder, "leave", work->instance, NULL);
    feeder_settle(feeder);
}

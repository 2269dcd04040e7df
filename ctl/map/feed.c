/* The feeder thread of `wpctl map`: reads items and submits them to the daemon. */
#include <poll.h>
#include <sysexits.h>
#include <unistd.h>

#include "map/map.h"

/* Reopens the batch after the daemon has restarted. The reply says how many items were stored, so that
 * none is lost or sent twice. */
static bool resume(Map *map) {
    while (map->feed.lost && client_reconnect(&map->feed, reconnect_timeout())) {
        json_t *parameters = json_copy(map->parameters);
        json_object_set_new(parameters, "resume", json_integer(map->batch));
        failure_clear(&map->feed_failure);
        client_send(&map->feed, "OpenBatch", parameters, false, NULL);

        json_auto_t *reply = client_try_receive(&map->feed, &map->feed_failure);
        if (reply) {
            map->stored_before = integer_of(reply, "size");
            return true;
        }
    }
    return false;
}

static json_t *items_after(const ItemReader *reader, int64_t skipped, bool last) {
    json_t *parameters = json_pack("{sb}", "last", last), *arguments = NULL;
    Slice payloads = slice_of(&reader->payloads);

    slice_take_lines(&payloads, skipped);
    if (reader->form != ITEM_ARGUMENT) {
        json_object_set_new(parameters, "payloads", verbatim_list_new(payloads));
        return parameters;
    }
    json_object_set_new(parameters, "items", arguments = json_array());
    for (size_t i = (size_t)skipped; i < json_array_size(reader->arguments); i++)
        json_array_append(arguments, json_array_get(reader->arguments, i));
    return parameters;
}

/* `position` is that of the reader's first item. */
static bool submit(Map *map, const ItemReader *reader, int64_t position, bool last) {
    json_auto_t *reply = NULL;

    map->submitting = true;
    do {
        client_send(&map->feed, "AddItems", items_after(reader, MAX(map->stored_before - position, 0), last),
                    false, NULL);
        reply = client_try_receive(&map->feed, &map->feed_failure);
    } while (!reply && resume(map));
    if (!reply)
        return false;
    map_learn_label(map, reply);
    map->submitted = integer_of(reply, "size");
    map->submitting = false;
    if (position + reader->count >= map->unverified)
        map->unverified = 0;
    return true;
}

/* Waits for input. The daemon sends nothing unasked, so if its socket becomes readable, it has gone. */
static bool await_input(Map *map) {
    struct pollfd events[] = {{STDIN_FILENO, POLLIN, 0}, {map->feed.fd, POLLIN, 0}};

    for (; poll(events, COUNT_OF(events), -1) < 0 || !events[0].revents; events[1].fd = map->feed.fd) {
        if (!events[1].revents)
            continue;
        map->feed.unsent = true;
        json_decref(client_try_receive(&map->feed, &map->feed_failure));
        if (!resume(map))
            return false;
    }
    return true;
}

/* Tells the daemon, and so the collector, that no more will come. */
static void end_input(Map *map) {
    Failure already_closed = {0};

    client_send(&map->feed, "AddItems", json_pack("{sb}", "cut_short", true), false, NULL);
    json_decref(client_try_receive(&map->feed, &already_closed));
    failure_clear(&already_closed);
}

void map_feed(Map *map) {
    CLEANUP(items_free) ItemReader reader = items_reader(map->options);
    int64_t position = 0;

    if (map->has_plain_colsep) {
        reader.colsep = map->options->colsep;
        reader.reads_plain_lines = true;
    }
    for (bool more = true; more && await_input(map); position += items_drop(&reader)) {
        more = items_read(&reader);
        bool last = !more && !reader.fatal;
        if ((reader.count > 0 || last) && !submit(map, &reader, position, last))
            break;
    }
    if (reader.fatal && !map->feed_failure.exit_code)
        map->feed_failure = (Failure){EX_DATAERR, TAKE(reader.fatal)};
    map->items_refused = reader.refused;
    map->fed = true;

    /* The connection stays open in any case. If this map runs inside a job, the connection is what lends
     * that job's place to the map's jobs. */
    if (map->feed_failure.exit_code && !map->feed.lost)
        end_input(map);
}

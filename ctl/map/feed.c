#include <sysexits.h>

#include "map/items.h"
#include "map/map.h"

/* Takes the reference to `items`. */
static bool submit(Map *map, json_t *items, bool last) {
    map->submitting = true;
    client_send(&map->feed, "AddItems", json_pack("{so sb}", "items", items, "last", last), false, NULL);
    json_auto_t *reply = client_try_receive(&map->feed, &map->feed_failure);
    if (!reply)
        return false;
    if (!map->label)
        map->label = xstrdup(text_of(reply, "label"));
    map->submitted = integer_of(reply, "size");
    map->submitting = false;
    return true;
}

/* Tells the daemon, and so the collector, that no more will come. */
static void end_input(Map *map) {
    Failure already_closed = {0};

    client_send(&map->feed, "AddItems", json_pack("{s[] sb}", "items", "cut_short", true), false, NULL);
    json_decref(client_try_receive(&map->feed, &already_closed));
    json_decref(already_closed.details);
    free(already_closed.message);
}

void map_feed(Map *map) {
    ItemReader reader = {.null_separated = map->options->null};

    for (bool more = true; more;) {
        json_auto_t *items = json_array();
        more = items_read(&reader, items);
        bool last = !more && !reader.fatal;
        if ((json_array_size(items) > 0 || last) && !submit(map, TAKE(items), last))
            break;
    }
    if (reader.fatal && !map->feed_failure.exit_code)
        map->feed_failure = (Failure){EX_DATAERR, TAKE(reader.fatal)};
    map->items_refused = reader.refused;
    map->fed = true;

    /* Otherwise the connection stays, since it is what lends a job's place to a map inside that job. */
    if (map->feed_failure.exit_code && !map->feed.lost)
        end_input(map);
    buffer_free(&reader.unread);
    free(reader.fatal);
}

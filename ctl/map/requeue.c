/* Queues again what Ctrl-C or `cancel` kept from running, when a map is resumed with --key. */
#include <poll.h>
#include <sysexits.h>

#include "map/map.h"

enum {
    ROOM_AWAITED_MSEC = 100
};

static json_t *selection(const Map *map, const char *state, const char *other_state) {
    return json_pack("{sI s[ss]}", "batch", (json_int_t)map->batch, "states", state, other_state);
}

/* Takes `parameters`. Both calls are safe to repeat after a restart. */
static bool call(Client *client, const char *method, json_t *parameters, Failure *failure) {
    json_auto_t *kept = parameters, *reply = NULL;

    do {
        failure_clear(failure);
        client_send(client, method, json_incref(kept), false, NULL);
        reply = client_try_receive(client, failure);
    } while (!reply && client->lost && client_reconnect(client, reconnect_timeout()));
    return reply;
}

/* Retry stops at a full queue, whereas a map waits for room. Wait is used for that, because it lends the
 * place of a job that runs this map. */
bool map_requeue_cancelled(Map *map) {
    AUTO_CLIENT Client client = {map->options, .waits_for_daemon = true};
    Failure *failure = &map->feed_failure;

    while (!call(&client, "Retry", selection(map, "cancelled", "dropped"), failure)) {
        if (failure->exit_code != EX_TEMPFAIL)
            return false;
        call(&client, "Wait", selection(map, "queued", "running"), failure);
        poll(NULL, 0, ROOM_AWAITED_MSEC);
    }
    return true;
}

/* A pin keeps jobs from being deleted while a client may still ask for them.
 *
 * Most pins belong to one call. A map uses several connections, which share one pin on its batch. A pin that
 * has been stored passes to the next daemon (store/pins.h), where it lasts until its process comes back or
 * exits. */
#pragma once

#include <systemd/sd-event.h>

#include "store/pins.h"
#include "store/removal.h"

typedef struct Pins {
    sd_event *event;
    Store *store;
    List all;
    int64_t last_stored_id;
    bool daemon_is_exiting; /* so its clients have not gone, though their connections close */
} Pins;

typedef struct Pin {
    ListNode node;
    Pins *pins;
    int references;
    pid_t process;
    bool is_maps;

    IdSet jobs;
    BatchPin batch; /* unless its batch is 0 */
    char *label;    /* or NULL; as in Pinned */

    int64_t stored_id;             /* or 0 */
    sd_event_source *process_exit; /* of a pin from the last daemon, for which it holds the reference */
} Pin;

/* Both return a reference. */
Pin *pin_new(Pins *pins, pid_t process);
Pin *pin_of_map(Pins *pins, pid_t process, BatchId batch);
void pin_unref(Pin **pin);

/* Stores the pin as it is now, so that it survives a restart. */
void pin_store(Pin *pin);

/* Restores a stored pin at start-up. It takes ownership of `stored` and `pidfd`. */
void pins_inherit(Pins *pins, StoredPin stored, int pidfd);

Pinned pins_gather(const Pins *pins);
void pins_free(Pins *pins);

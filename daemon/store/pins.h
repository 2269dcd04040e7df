/* Storing pins, which keep jobs from being deleted while a client waits for them.
 *
 * A client that survives a restart of the daemon comes back for its jobs, perhaps hours later if its
 * terminal is stalled. So the pin is stored with the client's process, and the next daemon honours it
 * while that process lives. */
#pragma once

#include <sys/types.h>

#include "core/record.h"
#include "store/store.h"

typedef struct StoredPin {
    int64_t id;
    pid_t process;
    bool is_maps;  /* see manager/pins.h */
    BatchId batch; /* or 0 */
    char *label;   /* or NULL */
    IdSet jobs;
} StoredPin;

void stored_pin_free(StoredPin *pin);

/* Both fail silently if the store cannot be written. store_save_pin() takes ownership of the pin. */
void store_save_pin(Store *store, StoredPin pin);
void store_delete_pin(Store *store, int64_t id);

/* For the rest of the store. */
typedef struct Recovery Recovery;
void pins_recover(Database *db, Recovery *recovery);

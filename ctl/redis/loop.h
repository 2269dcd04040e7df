/* The feeder's loop: sending heartbeats, taking entries and reconnecting. */
#pragma once

#include "redis/feeder.h"

typedef struct Work {
    Feeder feeder;
    Usec takeover, keep;
    int64_t keep_max;
    char *instance;
    int64_t leases_made;

    int signals;
    bool is_stopping, has_joined;
    Usec present_since, next_heartbeat;
    json_t *pool; /* as the daemon last described it */
    Usec next_poll, poll_interval;

    /* A Lua script cannot block, so an XREAD on this second link waits for new entries. */
    Link listener;
    bool is_drained, is_listening;
} Work;

/* Returns after a signal to stop, once none of the feeder's jobs is running. */
void work_serve(Work *work);

/* The feeder's loop: beating, taking entries, and connecting again. */
#pragma once

#include "redis/feeder.h"

typedef struct Work {
    Feeder feeder;
    Usec takeover, keep;
    int64_t keep_max;
    char *instance;
    int64_t takes_made;

    int signals;
    bool is_stopping, has_joined;
    Usec present_since, next_beat;
    json_t *pool; /* as the daemon last described it */
    Usec next_look, look_interval;

    /* A script cannot wait for an entry, so a plain read on another link does. */
    Link doorbell;
    bool is_dry, is_listening;
} Work;

/* Returns when it has been told to stop, and none of its jobs is running. */
void work_serve(Work *work);

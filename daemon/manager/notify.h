/* Tells systemd the daemon's load, and that a stop is still under way, at most once a second. */
#pragma once

#include "core/scheduler.h"
#include "manager/timer.h"
#include "store/store.h"

typedef struct Notifier {
    const Scheduler *scheduler;
    const Store *store;
    Timer timer;
    bool enabled; /* systemd is listening */
    Usec quiet_until;
    char *told; /* the last status line */
} Notifier;

/* It is called after every event. */
void notifier_update(Notifier *notifier, bool reload_failed);
void notifier_clear(Notifier *notifier);

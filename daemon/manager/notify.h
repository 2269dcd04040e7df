/* What systemd is told while the daemon runs: its load, and that a stop is still under way. */
#pragma once

#include "base/units.h"

typedef struct Manager Manager;

typedef struct Notifier {
    bool enabled;
    Usec quiet_until;
    char *told;
} Notifier;

/* Returns when to call again. */
Usec notify_load(Manager *manager);

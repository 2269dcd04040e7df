/* Claiming a daemon's directory, and opening what its workers share. */
#pragma once

#include "base/paths.h"
#include "exec/site.h"

typedef struct Instance {
    Paths paths;
    bool config_named; /* so it has to exist */
    int lock;
    rlim_t file_limit;
    Site site;
} Instance;

/* Returns -EBUSY if another daemon has it. Logs what goes wrong. */
int instance_claim(Instance *instance);
void instance_release(Instance *instance);

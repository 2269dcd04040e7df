/* Noticing whether a job still does anything. All I/O takes some CPU time, so that is what is watched. */
#pragma once

#include <sys/types.h>

#include "base/units.h"

typedef struct Activity {
    Usec look_at;
    uint64_t fingerprint; /* of its processes and their CPU times, at the last look */
} Activity;

/* Returns whether anything below the runner has run, started or ended since the last look. */
bool activity_look(Activity *activity, pid_t runner);

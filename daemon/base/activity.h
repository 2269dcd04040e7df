/* Detecting whether a job is still doing anything, for stall_timeout. All I/O takes some CPU time, so it
 * is enough to watch the CPU time of the job's processes. */
#pragma once

#include <sys/types.h>

#include "base/units.h"

typedef struct Activity {
    Usec look_at;
    uint64_t fingerprint; /* of its processes and their CPU times, at the last look */
} Activity;

/* If a look is due, returns whether a descendant of the runner has run, started or ended since the previous
 * one. The next is then due after `interval`. */
bool activity_look(Activity *activity, pid_t runner, Usec interval);

/* Detecting whether a job is still doing anything, for stall_timeout. All I/O takes some CPU time, so it
 * is enough to watch the CPU time of the job's processes. */
#pragma once

#include <sys/types.h>

#include "exec/assignment.h"

typedef struct Activity {
    Usec look_at;
    uint64_t fingerprint; /* of its processes and their CPU times, at the last look */
} Activity;

/* Sets the assignment's `active_at` to now if the job has printed, or if a check is due and a descendant
 * of the runner has run, started or ended since the previous check. */
void activity_watch(Activity *activity, Assignment *assignment, pid_t runner, bool printed);

#include "exec/activity.h"

#include <time.h>

#include "base/clock.h"
#include "base/process.h"

typedef struct Census {
    ProcessVisitor visitor;
    uint64_t fingerprint;
} Census;

static void count_process(ProcessVisitor *visitor, int process, pid_t pid) {
    Census *census = container_of(visitor, Census, visitor);
    struct timespec used = {0};
    clockid_t clock = 0;

    (void)process;
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    census->fingerprint += (uint64_t)pid + (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

static bool look(Activity *activity, pid_t runner) {
    Census census = {{count_process}};

    process_visit_descendants(runner, &census.visitor);
    bool changed = census.fingerprint != activity->fingerprint;
    activity->fingerprint = census.fingerprint;
    return changed;
}

void activity_watch(Activity *activity, Assignment *assignment, pid_t runner, bool printed) {
    Usec now = monotonic_now();

    if (printed || (now >= activity->look_at && look(activity, runner)))
        assignment->active_at = now;
    if (now >= activity->look_at)
        activity->look_at = now + assignment->activity_interval;
}

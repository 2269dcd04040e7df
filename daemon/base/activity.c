/* Detects activity by comparing a sum of the pids and CPU times of a runner's descendants with the
 * previous sum. */
#include "base/activity.h"

#include <time.h>

#include "base/clock.h"
#include "base/process.h"

typedef struct Snapshot {
    ProcessVisitor visitor;
    uint64_t fingerprint;
} Snapshot;

static void count_process(ProcessVisitor *visitor, int, pid_t pid) {
    Snapshot *snapshot = container_of(visitor, Snapshot, visitor);
    struct timespec used = {};
    clockid_t clock = 0;

    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    snapshot->fingerprint += (uint64_t)pid + (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

static bool has_changed(Activity *activity, pid_t runner) {
    Snapshot snapshot = {{count_process}};

    process_visit_descendants(runner, &snapshot.visitor);
    bool changed = snapshot.fingerprint != activity->fingerprint;
    activity->fingerprint = snapshot.fingerprint;
    return changed;
}

bool activity_look(Activity *activity, pid_t runner, Usec interval) {
    Usec now = monotonic_now();

    if (now < activity->look_at)
        return false;
    activity->look_at = now + interval;
    return has_changed(activity, runner);
}

/* Reads the kernel's counts from /proc, and compares them with the last. */
#include "manager/machine.h"

#include <fcntl.h>
#include <sched.h>

#include "base/fd.h"
#include "base/kernel_text.h"

/* The fields of a cpu line in /proc/stat. Later fields are left out, because these already include them. */
constexpr int IDLE_FIELD = 3;
constexpr int IOWAIT_FIELD = 4;
constexpr int TICK_FIELDS = 8;

static int64_t read_number(const char *path, const char *key) {
    AUTO_BUFFER Buffer text = {};

    read_file_at(AT_FDCWD, path, MIB, &text);
    return number_after(buffer_text(&text), key);
}

MachineCounts machine_read_counts(const char *cgroup_path, Usec now) {
    MachineCounts counts = {now,
                            .cpu_stall = read_number("/proc/pressure/cpu", "total="),
                            .io_stall = read_number("/proc/pressure/io", "total="),
                            .memory_stall = read_number("/proc/pressure/memory", "total="),
                            .memory_available = read_number("/proc/meminfo", "MemAvailable:") * KIB,
                            .cgroup = cgroup_tree_read_room(cgroup_path)};
    AUTO_BUFFER Buffer text = {};
    cpu_set_t ours[16] = {};

    sched_getaffinity(0, sizeof ours, ours);
    read_file_at(AT_FDCWD, "/proc/stat", 16 * MIB, &text);
    const char *running = strstr(buffer_text(&text), "\nprocs_running ");
    counts.runnable = running ? strtoll(strchr(running, ' '), nullptr, 10) - 1 : -1;
    for (char *at = text.data; at && (at = strstr(at, "\ncpu"));) {
        bool is_ours = CPU_ISSET_S(strtoul(at + strlen("\ncpu"), &at, 10), sizeof ours, ours);
        counts.cpus += is_ours;
        counts.runnable = is_ours ? counts.runnable : -1;
        for (int field = 0; is_ours && field < TICK_FIELDS; field++) {
            int64_t ticks = strtoll(at, &at, 10);
            counts.ticks += ticks;
            counts.idle_ticks += field == IDLE_FIELD || field == IOWAIT_FIELD ? ticks : 0;
        }
    }
    return counts;
}

MachineLoad machine_load_between(const MachineCounts *then, const MachineCounts *now) {
    double time = (double)(now->time - then->time), cpus = (double)now->cpus, quota = now->cgroup.cpus;
    double idle =
        cpus * (double)(now->idle_ticks - then->idle_ticks) / (double)MAX(now->ticks - then->ticks, 1);
    bool has_quota = quota > 0 && quota < cpus && quota == then->cgroup.cpus;

    if (has_quota) {
        cpus = quota;
        idle = MIN(idle, quota - (double)(now->cgroup.cpu_time - then->cgroup.cpu_time) / time);
    }
    return (MachineLoad){cpus,
                         cpus - idle,
                         has_quota ? -1 : (double)now->runnable, /* throttled threads are not counted */
                         (double)(now->cpu_stall - then->cpu_stall) / time,
                         (double)(now->io_stall - then->io_stall) / time,
                         (double)(now->memory_stall - then->memory_stall) / time,
                         MIN(now->memory_available, now->cgroup.memory_left)};
}

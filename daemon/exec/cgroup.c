#include "exec/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "exec/cgroup_tree.h"

/* What earlier jobs left charged, such as files in /dev/shm, is at most their peak. */
static const int64_t LEFT_OVER_MAX = 16 * MIB, LEFT_OVER_SHARE_OF_LIMIT = 16;
static const int64_t CPU_PERIOD_USEC = 100000;

/* The number after `key` in a file of "key value" lines; with an empty key, its first number. */
static int64_t read_number(int file, const char *key) {
    char text[512] = "\n";

    if (file < 0 || pread(file, text + 1, sizeof text - 2, 0) <= 0)
        return 0;
    const char *found = strstr(text, key);
    return found ? strtoll(found + strlen(key), NULL, 10) : 0;
}

static int open_file(const Cgroup *cgroup, const char *name) {
    return openat(cgroup->directory, name, O_RDONLY | O_CLOEXEC);
}

static int apply_limits(int directory, JobLimits limits) {
    int r = 0;

    if (limits.memory_max != UNLIMITED) {
        cgroup_write(directory, "memory.swap.max", "0"); /* absent where there is no swap to escape to */
        r = cgroup_write(directory, "memory.oom.group", "1");
    }
    if (r == 0 && limits.memory_max != UNLIMITED)
        r = cgroup_write(directory, "memory.max", "%" PRId64, limits.memory_max);
    if (r == 0 && limits.cpu_max != UNLIMITED)
        r = cgroup_write(directory, "cpu.max", "%" PRId64 " %" PRId64, limits.cpu_max * CPU_PERIOD_USEC / 100,
                         CPU_PERIOD_USEC);
    if (r == 0 && limits.tasks_max != UNLIMITED)
        r = cgroup_write(directory, "pids.max", "%" PRId64, limits.tasks_max + 1); /* the runner is one */

    /* Where the cpu controller is on, a nice value weighs only inside the cgroup, and this outside. */
    if (limits.nice != UNLIMITED)
        cgroup_write(directory, "cpu.weight.nice", "%" PRId64, limits.nice);
    return r;
}

int cgroup_create(Cgroup *cgroup, int tree, const char *worker, JobLimits limits) {
    static atomic_uint serial;
    AUTO_FREE char *name = xasprintf("%s.%d.%u", worker, getpid(), serial++);

    if (mkdirat(tree, name, 0755) < 0)
        return -errno;
    *cgroup = (Cgroup){
        .tree = tree, .directory = openat(tree, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .limits = limits};
    int r = cgroup->directory < 0 ? -errno : apply_limits(cgroup->directory, limits);
    cgroup->name = TAKE(name);
    fchmod(cgroup->directory, 0755); /* whatever the umask, so that a job can read its limits */
    cgroup->cpu_stat = open_file(cgroup, "cpu.stat");
    cgroup->memory_peak = open_file(cgroup, "memory.peak");
    cgroup->pids_events = limits.tasks_max != UNLIMITED ? open_file(cgroup, "pids.events") : -1;
    if (r < 0)
        cgroup_destroy(cgroup);
    return r;
}

void cgroup_destroy(Cgroup *cgroup) {
    if (!cgroup->name)
        return;
    close_fd(&cgroup->cpu_stat);
    close_fd(&cgroup->memory_peak);
    close_fd(&cgroup->pids_events);
    close_fd(&cgroup->directory);
    unlinkat(cgroup->tree, cgroup->name, AT_REMOVEDIR);
    free_and_clear(&cgroup->name);
}

bool cgroup_suits(const Cgroup *cgroup, JobLimits limits) {
    return cgroup->name && !cgroup->spent && memcmp(&cgroup->limits, &limits, sizeof limits) == 0;
}

bool cgroup_kill(Cgroup *cgroup) {
    cgroup->spent = true;
    return cgroup->name && cgroup_write(cgroup->directory, "cgroup.kill", "1") == 0;
}

int cgroup_alarm(const Cgroup *cgroup) {
    return cgroup->name ? cgroup->pids_events : -1;
}

bool cgroup_refused_a_task(const Cgroup *cgroup) {
    return read_number(cgroup_alarm(cgroup), "\nmax ") > 0;
}

static bool ran_out_of_memory(const Cgroup *cgroup) {
    AUTO_CLOSE int events = open_file(cgroup, "memory.events");

    return read_number(events, "\noom_kill ") > 0;
}

static void fail(Outcome *outcome, char *reason) {
    free(outcome->reason);
    outcome->state = JOB_FAILED;
    outcome->reason = reason;
    outcome->exit_code = NO_EXIT_CODE;
    outcome->signal = SIGKILL;
}

void cgroup_account(Cgroup *cgroup, Outcome *outcome) {
    if (!cgroup->name)
        return;
    int64_t memory_max = cgroup->limits.memory_max;
    int64_t peak = read_number(cgroup->memory_peak, "");
    Usec cpu_time = read_number(cgroup->cpu_stat, "\nusage_usec ");

    outcome->cpu_time = MAX(outcome->cpu_time, cpu_time - cgroup->cpu_time);
    cgroup->cpu_time = cpu_time;
    if (peak > MIN(LEFT_OVER_MAX, memory_max / LEFT_OVER_SHARE_OF_LIMIT)) {
        outcome->peak_memory = MAX(outcome->peak_memory, peak);
        cgroup->spent = true;
    }
    cgroup->spent |= memory_max != UNLIMITED && cgroup->memory_peak < 0;

    if (outcome->state != JOB_SUCCEEDED && ran_out_of_memory(cgroup)) {
        fail(outcome, memory_max == UNLIMITED
                          ? xstrdup("killed, as the machine ran out of memory")
                          : xasprintf("killed at memory_max (%s)", format_size(memory_max).text));
        cgroup->spent = true;
    } else if (cgroup_refused_a_task(cgroup)) {
        fail(outcome,
             xasprintf("killed at tasks_max (%" PRId64 " processes and threads)", cgroup->limits.tasks_max));
        cgroup->spent = true;
    }
}

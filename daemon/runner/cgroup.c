/* Creates a worker's cgroup, sets its limits, and reads what a job used from its files. */
#include "runner/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

/* Memory that earlier jobs left charged to the cgroup, such as files in /dev/shm, is at most its peak. So
 * a cgroup is reused only while its peak is below both of these bounds. */
constexpr int64_t LEFT_OVER_MAX = 16 * MIB;
constexpr int64_t LEFT_OVER_SHARE_OF_LIMIT = 16;
constexpr int64_t CPU_PERIOD_USEC = 100000;

/* The number after `key` in a file of "key value" lines; with an empty key, its first number. */
static int64_t read_number(int file, const char *key) {
    char text[512] = "\n";

    if (file < 0 || pread(file, text + 1, sizeof text - 2, 0) <= 0)
        return 0;
    const char *found = strstr(text, key);
    return found ? strtoll(found + strlen(key), nullptr, 10) : 0;
}

static int open_file(const Cgroup *cgroup, const char *name) {
    return openat(cgroup->directory, name, O_RDONLY | O_CLOEXEC);
}

static int limit_memory(int directory, int64_t max) {
    int r = write_setting_at(directory, "memory.swap.max", "0");

    if (r == 0 || r == -ENOENT) /* a kernel without swap has no such file */
        r = write_setting_at(directory, "memory.oom.group", "1");
    return r < 0 ? r : write_setting_at(directory, "memory.max", "%" PRId64, max);
}

static int apply_limits(int directory, JobLimits limits) {
    int r = limits.memory_max != UNLIMITED ? limit_memory(directory, limits.memory_max) : 0;

    if (r == 0 && limits.cpu_max != UNLIMITED)
        r = write_setting_at(directory, "cpu.max", "%" PRId64 " %" PRId64,
                             limits.cpu_max * CPU_PERIOD_USEC / 100, CPU_PERIOD_USEC);
    if (r == 0 && limits.tasks_max != UNLIMITED)
        r = write_setting_at(directory, "pids.max", "%" PRId64, limits.tasks_max);

    /* With the cpu controller on, a process's nice value counts only within its cgroup. This setting
     * weighs the cgroup against others. */
    if (limits.nice != UNLIMITED)
        write_setting_at(directory, "cpu.weight.nice", "%" PRId64, limits.nice);
    return r;
}

int cgroup_create(Cgroup *cgroup, int tree, const char *worker, JobLimits limits) {
    static unsigned serial;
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

static int remove_directory(const char *path, const struct stat *, int type, struct FTW *) {
    if (type == FTW_DP)
        rmdir(path);
    return 0;
}

/* A job that runs as the daemon's user may have made cgroups inside this one, and those have to be removed
 * first. */
void cgroup_destroy(Cgroup *cgroup) {
    if (!cgroup->name)
        return;
    close_fd(&cgroup->cpu_stat);
    close_fd(&cgroup->memory_peak);
    close_fd(&cgroup->pids_events);
    close_fd(&cgroup->directory);
    if (unlinkat(cgroup->tree, cgroup->name, AT_REMOVEDIR) < 0) {
        AUTO_FREE char *path = xasprintf("/proc/self/fd/%d/%s", cgroup->tree, cgroup->name);
        nftw(path, remove_directory, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    }
    free_and_clear(&cgroup->name);
}

bool cgroup_suits(const Cgroup *cgroup, JobLimits limits) {
    return cgroup->name && !cgroup->spent && memcmp(&cgroup->limits, &limits, sizeof limits) == 0;
}

void cgroup_kill(Cgroup *cgroup) {
    cgroup->spent = true;
    if (cgroup->name)
        write_setting_at(cgroup->directory, "cgroup.kill", "1");
}

bool cgroup_freeze(const Cgroup *cgroup, bool frozen) {
    return cgroup->name && write_setting_at(cgroup->directory, "cgroup.freeze", "%d", frozen) == 0;
}

int cgroup_fork_limit_fd(const Cgroup *cgroup) {
    return cgroup->name ? cgroup->pids_events : -1;
}

/* Before Linux 6.11, pids.events counts a refused fork whichever cgroup's limit refused it. From 6.1 on,
 * pids.peak shows whether it was this cgroup's limit. */
bool cgroup_refused_a_task(Cgroup *cgroup) {
    if (read_number(cgroup_fork_limit_fd(cgroup), "\nmax ") == 0)
        return false;
    cgroup->spent = true;
    AUTO_CLOSE int peak = open_file(cgroup, "pids.peak");
    return peak < 0 || read_number(peak, "") >= cgroup->limits.tasks_max;
}

/* Returns NULL unless the OOM killer has killed a process in the cgroup. `oom` is counted only if this
 * cgroup's own limit was reached. */
static char *describe_memory_kill(const Cgroup *cgroup) {
    AUTO_CLOSE int events = open_file(cgroup, "memory.events");

    if (read_number(events, "\noom_kill ") == 0)
        return nullptr;
    if (cgroup->limits.memory_max != UNLIMITED && read_number(events, "\noom ") > 0)
        return xasprintf("killed at memory_max (%s)", format_size(cgroup->limits.memory_max).text);
    return xstrdup("killed, as the machine or the service ran out of memory");
}

static bool has_children(const Cgroup *cgroup) {
    struct stat status;

    return fstat(cgroup->directory, &status) == 0 && status.st_nlink > 2;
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

    cgroup->spent |= has_children(cgroup);

    char *memory_kill = outcome->state != JOB_SUCCEEDED ? describe_memory_kill(cgroup) : nullptr;
    if (memory_kill) {
        fail(outcome, memory_kill);
        cgroup->spent = true;
    } else if (cgroup_refused_a_task(cgroup)) {
        fail(outcome,
             xasprintf("killed at tasks_max (%" PRId64 " processes and threads)", cgroup->limits.tasks_max));
    }
}

static void kill_and_remove(int tree, const char *name) {
    constexpr int EMPTYING_MSEC = 1000;
    Cgroup cgroup = {.name = xstrdup(name),
                     .tree = tree,
                     .directory = openat(tree, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                     .cpu_stat = -1,
                     .memory_peak = -1,
                     .pids_events = -1};
    AUTO_CLOSE int events = open_file(&cgroup, "cgroup.events");

    cgroup_kill(&cgroup);
    if (read_number(events, "populated "))
        poll(&(struct pollfd){events, POLLPRI, 0}, 1, EMPTYING_MSEC);
    cgroup_destroy(&cgroup);
}

static void remove_cgroups(int tree, const IdSet *runners, bool of_those) {
    DIR *directory = tree < 0 ? nullptr : fdopendir(openat(tree, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const char *dot = strchr(entry->d_name, '.');
        if (starts_with(entry->d_name, "worker-") && dot &&
            idset_contains(runners, strtol(dot + 1, nullptr, 10)) == of_those)
            kill_and_remove(tree, entry->d_name);
    }
    closedir(directory);
}

void cgroups_remove_of(int tree, pid_t runner) {
    AUTO_IDSET IdSet runners = {};

    idset_add(&runners, runner);
    remove_cgroups(tree, &runners, true);
}

void cgroups_remove_except(int tree, const IdSet *runners) {
    remove_cgroups(tree, runners, false);
}

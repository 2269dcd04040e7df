/* Finds and kills leftover processes: by their environment after a restart, or as reparented children while
 * the daemon runs. */
#include "exec/strays.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/process.h"
#include "base/units.h"
#include "base/words.h"

constexpr int SWEEPS_MAX = 100;

/* A pid that one worker has listed must not be reaped by another worker, or an unrelated process could
 * reuse it and be killed. The lock also guards `spared`. */
static pthread_mutex_t reaping = PTHREAD_MUTEX_INITIALIZER;
static IdSet spared;

static const char *value_of(const char *assignment, const char *name_and_equals) {
    return starts_with(assignment, name_and_equals) ? assignment + strlen(name_and_equals) : nullptr;
}

static bool belongs(int process, const char *socket_path, const IdSet *jobs, bool of_handlers) {
    AUTO_WORDS Words environment = {};
    bool our_daemon = false, our_job = false, of_a_job = false, of_a_handler = false;

    read_file_at(process, "environ", 16 * MIB, &environment.bytes);
    FOR_EACH_WORD(variable, &environment) {
        const char *socket = value_of(variable, "WPD_SOCKET="), *job = value_of(variable, "WPD_JOB_ID=");
        int64_t id = 0;
        our_daemon = our_daemon || (socket && streq(socket, socket_path));
        of_a_job = of_a_job || job;
        of_a_handler = of_a_handler || starts_with(variable, "WPD_WORKER=");
        our_job = our_job || (job && parse_integer(job, 1, ID_MAX, &id) == 0 && idset_contains(jobs, id));
    }
    /* A command that a handler has submitted has that handler's variables too. */
    return our_daemon && (of_a_job ? our_job : of_handlers && of_a_handler);
}

static int sweep(const char *socket_path, const IdSet *jobs, bool of_handlers) {
    DIR *all = opendir("/proc");
    int found = 0;

    if (!all)
        return 0;
    for (const struct dirent *entry; (entry = readdir(all));) {
        int64_t pid = 0;
        if (parse_integer(entry->d_name, 2, INT32_MAX, &pid) < 0 || pid == getpid())
            continue;
        AUTO_CLOSE int process = process_open((pid_t)pid);
        /* The process is stopped first, so that its children are still its own when they are listed. */
        if (!belongs(process, socket_path, jobs, of_handlers) || process_signal(process, SIGSTOP) < 0)
            continue;
        process_signal_descendants((pid_t)pid, SIGKILL);
        process_signal(process, SIGKILL);
        found++;
    }
    closedir(all);
    return found;
}

int kill_strays(const char *socket_path, const IdSet *jobs, bool of_handlers) {
    int first = sweep(socket_path, jobs, of_handlers);

    /* A dying process keeps its environment until the end, so a sweep that finds nothing means that all
     * have gone. */
    for (int left = first, sweeps = 1; left > 0 && sweeps < SWEEPS_MAX; sweeps++)
        left = sweep(socket_path, jobs, of_handlers);
    return first;
}

/* The kernel gives orphans to a subreaper's first thread, while each runner is the child of its worker's
 * thread. So the two can be told apart without a look at /proc/PID, which may be hidden. */
static size_t kill_reparented_children() {
    CLEANUP(pidlist_free) PidList orphans = process_main_thread_children();
    size_t killed = 0;

    for (size_t i = 0; i < orphans.count; i++)
        if (!idset_contains(&spared, orphans.pids[i]) && kill(orphans.pids[i], SIGKILL) == 0)
            orphans.pids[killed++] = orphans.pids[i];
    for (size_t i = 0; i < killed; i++)
        TEMP_FAILURE_RETRY(waitpid(orphans.pids[i], nullptr, __WALL));
    return killed;
}

void kill_reparented() {
    pthread_mutex_lock(&reaping);
    while (kill_reparented_children() > 0)
        continue; /* their children have been reparented in turn */
    pthread_mutex_unlock(&reaping);
}

void strays_spare_runner(pid_t runner) {
    pthread_mutex_lock(&reaping);
    idset_add(&spared, runner);
    pthread_mutex_unlock(&reaping);
}

void strays_forget_runner(pid_t runner) {
    pthread_mutex_lock(&reaping);
    idset_remove(&spared, runner);
    pthread_mutex_unlock(&reaping);
}

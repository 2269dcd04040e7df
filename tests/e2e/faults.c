/* Injects faults for the tests. It is linked only into wpd-faulty, a copy of wpd, where it wraps functions
 * with `ld --wrap` or replaces those of the C library. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "runner/report.h"

int __real_runner_report_receive(int socket, RunnerReport *report);
int __wrap_runner_report_receive(int socket, RunnerReport *report);
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument);

/* Tests steer it through files in this directory. */
static int open_control(const char *name) {
    AUTO_FREE char *path = xasprintf("%s/%s", getenv("WPD_FAULTS"), name);

    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool is_set(const char *name) {
    AUTO_CLOSE int control = open_control(name);

    return control >= 0;
}

/* While `exit-threads` exists, a worker's thread exits as soon as it hears of its job. */
int __wrap_runner_report_receive(int socket, RunnerReport *report) {
    int r = __real_runner_report_receive(socket, report);

    if (r == 0 && report->stage != RUNNER_IDLE && is_set("exit-threads"))
        pthread_exit(nullptr);
    return r;
}

/* `wall` and `monotonic` hold the seconds by which those clocks are off. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    AUTO_CLOSE int control = clock == CLOCK_REALTIME    ? open_control("wall")
                             : clock == CLOCK_MONOTONIC ? open_control("monotonic")
                                                        : -1;
    AUTO_BUFFER Buffer seconds = {};
    int r = __real_clock_gettime(clock, time);

    if (control >= 0 && read_some(control, &seconds, 32) > 0)
        time->tv_sec += strtol(seconds.data, nullptr, 10);
    return r;
}

/* While `no-threads` exists, there are no more. */
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    return is_set("no-threads") ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}

static bool is_database(int file) {
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", file);
    AUTO_FREE char *path = realpath(link, nullptr);

    return path && streq(basename(path), "wpd.db");
}

static bool is_backup_thread() {
    char name[16] = "";

    pthread_getname_np(pthread_self(), name, sizeof name);
    return streq(name, "store-backup");
}

/* A flush takes for as long as a test holds the lock on `gate-1`, or on `backup-gate` if it is a backup's. It
 * fails while `bad-disk` exists, or `bad-database` for that file alone. This stands in for SQLite's calls
 * too. */
int fdatasync(int fildes) {
    AUTO_CLOSE int gate = open_control(is_backup_thread() ? "backup-gate" : "gate-1");

    if (gate >= 0)
        flock(gate, LOCK_SH);
    if (is_set("bad-disk") || (is_set("bad-database") && is_database(fildes))) {
        errno = EIO;
        return -1;
    }
    return (int)syscall(SYS_fdatasync, fildes);
}

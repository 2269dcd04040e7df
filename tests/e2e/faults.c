/* Linked into a copy of wpd for the tests alone, with `ld --wrap` or in place of the C library. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "exec/runner.h"

int __real_runner_read_news(const Runner *runner, News *news);
int __wrap_runner_read_news(const Runner *runner, News *news);
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);

/* Tests steer it through files in this directory. */
static int open_control(const char *name) {
    AUTO_FREE char *path = xasprintf("%s/%s", getenv("WPD_FAULTS"), name);

    return open(path, O_RDONLY | O_CLOEXEC);
}

/* While `exit-threads` exists, a worker's thread exits as soon as it hears of its job. */
int __wrap_runner_read_news(const Runner *runner, News *news) {
    int r = __real_runner_read_news(runner, news), control = open_control("exit-threads");

    if (control < 0)
        return r;
    close_fd(&control);
    pthread_exit(NULL);
}

/* `wall` and `monotonic` hold the seconds by which those clocks are off. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    AUTO_CLOSE int control = clock == CLOCK_REALTIME    ? open_control("wall")
                             : clock == CLOCK_MONOTONIC ? open_control("monotonic")
                                                        : -1;
    AUTO_BUFFER Buffer seconds = {0};
    int r = __real_clock_gettime(clock, time);

    if (control >= 0 && read_some(control, &seconds, 32) > 0)
        time->tv_sec += strtol(seconds.data, NULL, 10);
    return r;
}

/* A flush takes for as long as a test holds the lock on `gate-1`. This stands in for SQLite's calls too. */
int fdatasync(int fildes) {
    AUTO_CLOSE int gate = open_control("gate-1");

    if (gate >= 0)
        flock(gate, LOCK_SH);
    return (int)syscall(SYS_fdatasync, fildes);
}

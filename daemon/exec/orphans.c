/* Reads STORE/runners/, which has a socket for each runner, a file for each saved outcome, and the file
 * `boot`.
 *
 * A runner saves its outcome before it removes its socket. So the sockets are tried first and the files are
 * read afterwards, and no job is missed that ends in between. */
#include "exec/orphans.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/runners.h"

/* A runner answers at once, unless it is flushing its job's output. */
constexpr Usec GREETING_PATIENCE = 2 * MINUTE;

static const char BOOT_FILE[] = "boot";
#define KILLED_SUFFIX ".killed"

static int open_directory(const Orphans *orphans) {
    AUTO_FREE char *path = xasprintf("%s/" RUNNERS_DIRECTORY, orphans->store);

    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* It has the directory's inode and birth time too, because a copy of the directory says nothing about the
 * runners. */
static Buffer describe_boot(int directory) {
    Buffer boot = {};
    struct statx status = {};

    statx(directory, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status);
    read_file_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, &boot);
    buffer_printf(&boot, "%ju %jd.%u\n", (uintmax_t)status.stx_ino, (intmax_t)status.stx_btime.tv_sec,
                  status.stx_btime.tv_nsec);
    return boot;
}

static bool is_same_boot(int directory) {
    AUTO_BUFFER Buffer now = describe_boot(directory);
    AUTO_BUFFER Buffer then = {};

    read_file_at(directory, BOOT_FILE, KIB, &then);
    return streq(buffer_text(&then), buffer_text(&now));
}

static int await_greeting(const FoundRunner *runner, Usec deadline, RunnerReport *report) {
    if (runner->socket < 0)
        return runner->socket;
    fcntl(runner->socket, F_SETFL, 0);
    return poll_until(&(struct pollfd){runner->socket, POLLIN, 0}, 1, deadline) > 0
               ? runner_report_receive(runner->socket, report)
               : -ETIMEDOUT;
}

static int greet(Orphans *orphans, FoundRunner *runner, Usec deadline) {
    AUTO_FREE char *socket = runner_socket_path(orphans->store, runner->pid);
    RunnerReport report = {};
    int r = await_greeting(runner, deadline, &report);

    if (r == 0 && report.stage == RUNNER_FOLLOWED) {
        ARRAY_ADD(&orphans->all, (Orphan){TAKE(report)});
        r = await_greeting(runner, deadline, &report);
    }
    if (r == 0) {
        ARRAY_ADD(&orphans->all, (Orphan){report, {runner->pid, take_fd(&runner->socket)}});
        return 0;
    }
    if (r == -EPROTONOSUPPORT)
        return log_failure(r, "a job is running that a newer wpd has started; install that version again");
    if (r == -ETIMEDOUT) {
        log_warning("the runner with pid %d does not answer, and is killed", runner->pid);
        kill(runner->pid, SIGKILL);
    } else if (r != -ECONNREFUSED && r != -ECONNRESET && r != -EPIPE && r != -ENOENT) {
        return log_failure(r, "cannot reach the runner at %s: %s", socket, strerrordesc_np(-r));
    }

    /* The socket of a killed runner makes way, since a new runner may get the same pid. */
    AUTO_FREE char *mark = xasprintf("%s" KILLED_SUFFIX, socket);
    bool has_left_socket = rename(socket, mark) == 0 || errno != ENOENT;
    if (has_left_socket)
        orphans->are_complete = false;
    return 0;
}

static int read_saved_report(Orphans *orphans, int directory, const char *name) {
    AUTO_BUFFER Buffer bytes = {};
    RunnerReport report = {};
    int r = read_file_at(directory, name, REPORT_SIZE_MAX, &bytes);

    if (r == 0)
        r = runner_report_decode(slice_of(&bytes), &report);
    if (r == -EPROTONOSUPPORT)
        return log_failure(
            r, "%s/" RUNNERS_DIRECTORY "/%s was written by a newer wpd; install that version again",
            orphans->store, name);
    if (r < 0 && r != -EBADMSG && r != -EFBIG)
        return log_failure(r, "cannot read %s/" RUNNERS_DIRECTORY "/%s: %s", orphans->store, name,
                           strerrordesc_np(-r));
    if (r == 0 && report.stage == RUNNER_FINISHED) {
        ARRAY_ADD(&orphans->all, (Orphan){report});
        return 0;
    }
    log_warning("the saved outcome %s cannot be read: %s", name, strerrordesc_np(r < 0 ? -r : EBADMSG));
    runner_report_free(&report);
    orphans->are_complete = false;
    return 0;
}

static int read_saved_reports(Orphans *orphans, DIR *directory) {
    int r = 0;

    for (const struct dirent *entry; r == 0 && (entry = readdir(directory));) {
        const char *suffix = strstr(entry->d_name, REPORT_FILE_SUFFIX);
        bool marks_a_kill = strstr(entry->d_name, KILLED_SUFFIX);
        orphans->are_complete &= !marks_a_kill;
        if (marks_a_kill || (suffix && (streq(suffix, REPORT_FILE_SUFFIX) || !orphans->is_same_boot)))
            words_add(&orphans->stale_files, entry->d_name);
        if (suffix && streq(suffix, REPORT_FILE_SUFFIX))
            r = read_saved_report(orphans, dirfd(directory), entry->d_name);
    }
    return r;
}

static int compare_orphans(const void *a, const void *b) {
    const RunnerReport *x = &((const Orphan *)a)->report, *y = &((const Orphan *)b)->report;

    return x->job != y->job ? COMPARE(x->job, y->job) : COMPARE(x->attempt, y->attempt);
}

int orphans_gather(Orphans *orphans, const char *store) {
    CLEANUP(runners_free) FoundRunners runners = runners_find(store);
    Usec deadline = monotonic_now() + GREETING_PATIENCE;
    int r = 0;

    *orphans = (Orphans){store};
    DIR *directory = fdopendir(open_directory(orphans));
    if (!directory)
        return log_failure(-errno, "cannot read %s/" RUNNERS_DIRECTORY ": %s", store, strerrordesc_np(errno));
    orphans->are_complete = orphans->is_same_boot = is_same_boot(dirfd(directory));
    ARRAY_FOR_EACH(runner, &runners)
        if (runner->socket >= 0)
            kill(runner->pid, SIGCONT); /* in case its job has stopped it */
    ARRAY_FOR_EACH(runner, &runners)
        if (r == 0)
            r = greet(orphans, runner, deadline);
    if (r == 0)
        r = read_saved_reports(orphans, directory);
    closedir(directory);
    ARRAY_SORT(&orphans->all, compare_orphans);
    return r;
}

Orphan *orphans_find(const Orphans *orphans, JobId job, int attempt) {
    Orphan wanted = {{.job = job, .attempt = attempt}};

    return orphans->all.count > 0
               ? bsearch(&wanted, orphans->all.items, orphans->all.count, sizeof wanted, compare_orphans)
               : nullptr;
}

IdSet orphans_dismiss_rest(Orphans *orphans) {
    IdSet adopted = {};

    ARRAY_FOR_EACH(orphan, &orphans->all) {
        if (orphan->runner.pid && orphan->is_taken) {
            idset_add(&adopted, orphan->runner.pid);
        } else if (orphan->runner.pid) {
            runner_send(&orphan->runner, (RunnerRequest){REQUEST_EXIT}, nullptr);
            close_fd(&orphan->runner.socket);
        }
        runner_report_free(&orphan->report);
    }
    ARRAY_FREE(&orphans->all);
    return adopted;
}

/* If `boot` cannot be written, the next daemon only assumes the worse case. */
void orphans_forget(Orphans *orphans) {
    AUTO_CLOSE int directory = open_directory(orphans);
    AUTO_BUFFER Buffer boot = describe_boot(directory);
    AUTO_CLOSE int file = orphans->is_same_boot
                              ? -1
                              : openat(directory, BOOT_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (file >= 0)
        write_all(file, boot.data, boot.size);
    FOR_EACH_WORD(name, &orphans->stale_files)
        unlinkat(directory, name, 0);
    words_free(&orphans->stale_files);
}

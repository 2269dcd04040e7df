/* Reads /proc to inspect processes and to walk the tree of a process's descendants. */
#include "base/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/idset.h"

typedef struct ParentLink {
    pid_t parent, child;
} ParentLink;

int process_open(pid_t pid) {
    char path[32];

    snprintf(path, sizeof path, "/proc/%d", pid);
    int process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return process < 0 ? -errno : process;
}

int process_signal(int process, int signal) {
    return syscall(SYS_pidfd_send_signal, process, signal, nullptr, 0) < 0 ? -errno : 0;
}

pid_t process_parent(int process) {
    AUTO_BUFFER Buffer status = {};

    /* Use `status`, because reading `stat` blocks while the process is stuck in exec. */
    read_file_at(process, "status", MIB, &status);
    const char *field = strstr(buffer_text(&status), "\nPPid:");
    return field ? (pid_t)strtol(field + strlen("\nPPid:"), nullptr, 10) : 0;
}

void pidlist_free(PidList *list) {
    free(list->pids);
    *list = (PidList){};
}

static PidList thread_children(int process, pid_t thread) {
    AUTO_FREE char *path = xasprintf("task/%d/children", thread);
    AUTO_BUFFER Buffer text = {};
    PidList list = {};

    if (read_file_at(process, path, 64 * MIB, &text) < 0)
        return list;
    char *next = text.data;
    for (pid_t child; (child = (pid_t)strtol(next, &next, 10)) > 0; list.pids[list.count++] = child)
        if (list.count == list.capacity) {
            list.capacity = MAX(2 * list.capacity, 16);
            list.pids = xreallocarray(list.pids, list.capacity, sizeof(pid_t));
        }
    return list;
}

PidList process_main_thread_children() {
    AUTO_CLOSE int self = process_open(getpid());

    return thread_children(self, getpid());
}

/* Appends a ParentLink for each child of the process. /proc lists a child under the thread that started it,
 * so every thread has to be read. */
static void add_children(Buffer *links, int process, pid_t pid) {
    DIR *threads = fdopendir(openat(process, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    if (!threads)
        return;
    for (const struct dirent *thread; (thread = readdir(threads));) {
        if (thread->d_name[0] == '.')
            continue;
        CLEANUP(pidlist_free)
        PidList children = thread_children(process, (pid_t)strtol(thread->d_name, nullptr, 10));
        for (size_t i = 0; i < children.count; i++)
            buffer_add(links, &(ParentLink){pid, children.pids[i]}, sizeof(ParentLink));
    }
    closedir(threads);
}

void process_visit_descendants(pid_t root, ProcessVisitor *visitor) {
    AUTO_BUFFER Buffer links = {};
    AUTO_CLOSE int top = process_open(root);

    add_children(&links, top, root);
    for (size_t at = 0; at < links.size; at += sizeof(ParentLink)) {
        ParentLink link;
        memcpy(&link, links.data + at, sizeof link);
        AUTO_CLOSE int process = process_open(link.child);

        pid_t parent = process_parent(process);
        if (parent == 0 && link.parent == root)
            visitor->visit(visitor, -1, link.child);

        /* The pid may have been reused by an unrelated process since it was listed, so check the parent.
         * `root` is accepted as the parent too, because it adopts orphans. */
        if (parent != link.parent && parent != root)
            continue;
        add_children(&links, process, link.child);
        visitor->visit(visitor, process, link.child);
    }
}

typedef struct Signaller {
    ProcessVisitor visitor;
    int signal;
    pid_t spared;
} Signaller;

static void signal_one(ProcessVisitor *visitor, int process, pid_t) {
    process_signal(process, container_of(visitor, Signaller, visitor)->signal);
}

void process_signal_descendants(pid_t root, int signal) {
    process_visit_descendants(root, &(Signaller){{signal_one}, signal}.visitor);
}

static void signal_own(ProcessVisitor *visitor, int process, pid_t pid) {
    const Signaller *signaller = container_of(visitor, Signaller, visitor);

    if (pid == signaller->spared)
        return;
    if (process >= 0)
        process_signal(process, signaller->signal);
    else
        kill(pid, signaller->signal);
}

typedef struct Stopper {
    Signaller signaller;
    IdSet stopped;
} Stopper;

static void stop_own(ProcessVisitor *visitor, int process, pid_t pid) {
    idset_add(&container_of(visitor, Stopper, signaller.visitor)->stopped, pid);
    signal_own(visitor, process, pid);
}

void process_stop_own_descendants(pid_t spared) {
    constexpr int ROUNDS_MAX = 20;
    Stopper stopper = {{{stop_own}, SIGSTOP, spared}};

    for (int64_t round = 0, known = -1; round < ROUNDS_MAX && stopper.stopped.size > known; round++) {
        known = stopper.stopped.size;
        process_visit_descendants(getpid(), &stopper.signaller.visitor);
    }
    idset_free(&stopper.stopped);
}

void process_signal_own_descendants(int signal, pid_t spared) {
    process_visit_descendants(getpid(), &(Signaller){{signal_own}, signal, spared}.visitor);
}

/* Fields of /proc/PID/stat, numbered as in proc(5). */
constexpr int STAT_FIRST_AFTER_NAME = 3;
constexpr int STAT_FIRST_CPU_TIME = 14;
constexpr int STAT_LAST_CPU_TIME = 17;
constexpr int STAT_START_TIME = 22;
constexpr int STAT_RSS = 24;

/* All zeros if the process is gone. */
typedef struct ProcessStat {
    int64_t fields[STAT_RSS + 1];
} ProcessStat;

static ProcessStat read_stat(pid_t pid) {
    AUTO_CLOSE int process = process_open(pid);
    AUTO_BUFFER Buffer text = {};
    ProcessStat stat = {};

    read_file_at(process, "stat", 4 * KIB, &text);
    const char *at = strrchr(buffer_text(&text), ')');
    for (int field = STAT_FIRST_AFTER_NAME; field <= STAT_RSS && at && (at = strchr(at + 1, ' ')); field++)
        stat.fields[field] = strtoll(at, nullptr, 10);
    return stat;
}

ProcessUsage process_usage(pid_t pid) {
    ProcessStat stat = read_stat(pid);
    ProcessUsage usage = {.memory = stat.fields[STAT_RSS] * getpagesize()};

    for (int field = STAT_FIRST_CPU_TIME; field <= STAT_LAST_CPU_TIME; field++)
        usage.cpu_time += stat.fields[field] * SECOND / sysconf(_SC_CLK_TCK);
    return usage;
}

int64_t process_start_time(pid_t pid) {
    return read_stat(pid).fields[STAT_START_TIME];
}

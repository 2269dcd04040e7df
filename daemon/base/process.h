/* Inspecting and signalling other processes through /proc.
 *
 * An `int process` is a descriptor of the process's /proc directory, from process_open(). Unlike a pid, it
 * goes on referring to the same process even if the pid is reused. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/units.h"

/* The exit codes that a shell gives for a command that it cannot run. */
constexpr int EXIT_CANNOT_START = 126;
constexpr int EXIT_NOT_FOUND = 127;

int process_open(pid_t pid);
int process_signal(int process, int signal);

/* Returns 0 if the process is gone or hidden. */
pid_t process_parent(int process);

typedef struct ProcessUsage {
    Usec cpu_time;  /* includes the children that the process has waited for */
    int64_t memory; /* resident bytes, or 0 if the process is gone */
} ProcessUsage;

ProcessUsage process_usage(pid_t pid);

/* Returns the start time in clock ticks since boot, or 0 if the process is gone. The pid and the start time
 * together identify a process even if pids are reused. */
int64_t process_start_time(pid_t pid);

typedef struct PidList {
    pid_t *pids;
    size_t count, capacity;
} PidList;

void pidlist_free(PidList *list);

/* The children of this process's main thread. They are listed even if /proc hides them. */
PidList process_main_thread_children();

/* process_visit_descendants() calls `visit` for each process below `root`, parents before their children.
 *
 * When /proc is mounted with hidepid, it hides even a user's own processes if they cannot be traced;
 * ssh-agent is an example. A hidden child of `root` is visited with a `process` of -1. Other hidden
 * processes, and all descendants of a hidden process, are left out. */
typedef struct ProcessVisitor {
    void (*visit)(struct ProcessVisitor *visitor, int process, pid_t pid);
} ProcessVisitor;

void process_visit_descendants(pid_t root, ProcessVisitor *visitor);
void process_signal_descendants(pid_t root, int signal);

/* Signals the descendants of the calling process. Unlike process_signal_descendants(), it also reaches hidden
 * children, by pid. The caller must be the only thread that reaps children, because a child's pid can be
 * reused as soon as it is reaped. `spared` may be 0. */
void process_signal_own_descendants(int signal, pid_t spared);

/* The same with SIGSTOP. It is repeated until it finds no new process, since one may fork meanwhile. */
void process_stop_own_descendants(pid_t spared);

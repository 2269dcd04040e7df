/* Other processes, as /proc shows them. A process is held by its open /proc directory, which goes on
 * naming it even if its number is reused. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/units.h"

/* As in a shell. */
enum {
    EXIT_CANNOT_START = 126,
    EXIT_NOT_FOUND = 127,
};

int process_open(pid_t pid);
int process_signal(int process, int signal);

/* Returns 0 if the process is gone or hidden. */
pid_t process_parent(int process);

typedef struct ProcessUsage {
    Usec cpu_time;  /* with that of the children that it has waited for */
    int64_t memory; /* 0 if it is gone */
} ProcessUsage;

ProcessUsage process_usage(pid_t pid);

/* In clock ticks since the boot, or 0 if it is gone. With the pid, it tells one process from any other. */
int64_t process_start_time(pid_t pid);

typedef struct PidList {
    pid_t *pids;
    size_t count, capacity;
} PidList;

void pidlist_free(PidList *list);

/* The children of this process's main thread. They are listed even if /proc hides them. */
PidList process_main_thread_children(void);

/* Calls `visit` for each process below `root`, parents before their children.
 *
 * With hidepid, /proc hides a user's own processes too if they cannot be traced, as ssh-agent cannot. A
 * hidden child of `root` is visited with a `process` of -1. Other hidden processes, and all that is below a
 * hidden one, are left out. */
typedef struct ProcessVisitor {
    void (*visit)(struct ProcessVisitor *visitor, int process, pid_t pid);
} ProcessVisitor;

void process_visit_descendants(pid_t root, ProcessVisitor *visitor);
void process_signal_descendants(pid_t root, int signal);

/* This also reaches hidden children, by pid. The caller must be the only thread that reaps, because a pid
 * stays a child's only until then. */
void process_signal_own_descendants(int signal);

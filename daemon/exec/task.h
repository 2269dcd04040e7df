/* The task interface: how a worker executes one kind of job. Every function runs on the worker's thread,
 * and may block. */
#pragma once

#include <poll.h>

#include "base/units.h"
#include "exec/assignment.h"

typedef struct WorkerThread WorkerThread;
typedef struct Task Task;

typedef enum SignalReach {
    REACH_GROUP, /* as a terminal would */
    REACH_ALL,
} SignalReach;

enum {
    TASK_FDS_MAX = 4
};

typedef struct TaskKind {
    /* Returns a negative errno if the worker cannot start. */
    int (*open)(WorkerThread *worker, Task **task);
    void (*close)(Task *task);

    /* The task ends each assignment by posting REPORT_FINISHED. */
    void (*start)(Task *task, Assignment *assignment);
    void (*signal)(Task *task, JobId job, int signal, SignalReach reach);

    /* The worker sleeps on the descriptors that `prepare` fills in, until the deadline that it returns. */
    Usec (*prepare)(Task *task, struct pollfd fds[TASK_FDS_MAX]);
    void (*proceed)(Task *task, const struct pollfd fds[TASK_FDS_MAX]);
} TaskKind;

struct Task {
    WorkerThread *worker;
};

extern const TaskKind command_task;

/* How a worker executes one kind of job. There are two kinds of task: command_task.c starts a process for
 * each job, and handler_task.c passes payloads to a long-lived process. Every function runs on the
 * worker's thread, and may block. */
#pragma once

#include <poll.h>

#include "base/log.h"
#include "base/units.h"
#include "base/words.h"
#include "exec/assignment.h"
#include "exec/program.h"
#include "exec/runner.h"

typedef struct WorkerThread WorkerThread;
typedef struct Task Task;

typedef enum SignalKind {
    SIGNAL_GROUP,  /* to the process group, as a terminal would send it */
    SIGNAL_STOP,   /* SIGTERM or SIGKILL, to all of the job's processes */
    SIGNAL_UPDATE, /* for a command; see REQUEST_UPDATE */
} SignalKind;

typedef struct Signal {
    JobId job; /* with 0, it goes to whatever process the task is running */
    int number;
    SignalKind kind;

    /* With SIGNAL_STOP these are there so that the runner can complete the stop without the daemon, and the
     * timeout is the pool's kill_timeout. */
    StopReason stop_reason;
    Usec timeout;
} Signal;

constexpr int TASK_FDS_MAX = 4;

typedef struct TaskKind {
    /* Returns a negative errno if the worker cannot start. The task gets no job until it calls
     * worker_report_ready(). */
    int (*open)(WorkerThread *worker, Task **task);
    void (*close)(Task *task);

    /* The task ends each assignment with worker_hand_back(). */
    void (*start)(Task *task, List *assignments);

    void (*signal)(Task *task, Signal signal);

    /* The task has no jobs and will get none, so it should soon set `over`. */
    void (*dismiss)(Task *task);

    /* The worker sleeps on the descriptors that `prepare` fills in, until the deadline that it returns. */
    Usec (*prepare)(Task *task, struct pollfd fds[TASK_FDS_MAX]);
    void (*proceed)(Task *task, const struct pollfd fds[TASK_FDS_MAX]);
} TaskKind;

struct Task {
    WorkerThread *worker;
    bool ready, over;
    Outcome last_outcome; /* of its handler */
};

/* When more bytes of results and notes than this wait to be stored, no jobs are sent and no answers are read
 * until the disk has caught up. */
constexpr size_t UNSTORED_RESULTS_MAX = 32 * MIB;

/* What a task is started with. */
typedef struct TaskSpec {
    /* For commands: a runner that the last daemon has left, and its job. Both are usually 0. */
    Runner adopted;
    JobId adopted_job;

    /* For a handler. */
    Program program;
    Words variables;
    JobLimits limits;
    size_t concurrency;
    LogLimit *log_limit;
    atomic_size_t *unstored_results; /* shared by the main thread and all workers */
    bool has_failed_before;
} TaskSpec;

extern const TaskKind command_task, handler_task;

/* A worker's thread. It does everything for its jobs that may block, so that the main thread never has to.
 * The main thread sends it messages, and it answers with reports. What it does with a job depends on its
 * task (task.h). */
#pragma once

#include "exec/context.h"
#include "exec/task.h"

typedef struct Dismissal Dismissal;
typedef struct Worker Worker;

typedef enum ReportKind {
    REPORT_READY,
    REPORT_BEGUN,     /* a command has a process */
    REPORT_OUTPUT,    /* a job's output files have grown */
    REPORT_NOTES,     /* from its handler; see note.h */
    REPORT_LINGERING, /* a command has ended and left processes behind */
    REPORT_FINISHED,  /* hands assignments back */
    REPORT_STUCK,     /* its handler should get no more jobs, as it has to be ended to stop one */
    REPORT_BROKEN,    /* its handler will answer no more */
    REPORT_DYING,     /* the thread is exiting though it was not dismissed */
    REPORT_EXITED,    /* the thread's last report; call worker_free() next */
} ReportKind;

typedef struct Report {
    ListNode node;
    ReportKind kind;
    WorkerThread *from;
    Assignment *assignment; /* with REPORT_FINISHED: the command that has begun in its place, or NULL */
    List finished, notes;
    Usec took; /* how long a handler took to answer `finished`; 0 if it did not answer them */
    int error; /* why the thread exited, if it could not start */
} Report;

struct WorkerThread {
    /* Only for the main thread. */
    Worker *worker;
    bool dying;
    Dismissal *dismissal;       /* see manager/workers.c */
    Usec cpu_seen, cpu_seen_at; /* of its handler */
    size_t bytes_assigned;      /* of payloads */

    /* Set before the thread starts. After that, both threads only read them. */
    const WorkerContext *context;
    const TaskKind *kind;
    char *name, *pool;
    TaskSpec spec;
    pthread_t thread;

    Mailbox inbox;                 /* the main thread posts, and the worker's thread reads */
    _Atomic JobId command;         /* the job that a call from below its runner is most likely from */
    _Atomic pid_t runner, handler; /* the worker's thread sets these, and any thread may read them */

    /* Only for the worker's thread, until it sends REPORT_EXITED. */
    Task *task;
    Outcome last_outcome;
};

/* For the main thread. worker_start() takes `spec`. */
int worker_start(const WorkerContext *context, const TaskKind *kind, TaskSpec spec, const char *name,
                 const char *pool, WorkerThread **result);
void worker_assign(WorkerThread *worker, List *assignments);
void worker_signal(WorkerThread *worker, Signal signal);
void worker_kill_job(const WorkerThread *worker); /* without the help of its thread */
void worker_dismiss(WorkerThread *worker);
void worker_free(WorkerThread *worker);

/* For tasks. */
void worker_report(WorkerThread *worker, ReportKind kind, Assignment *assignment);
void worker_report_ready(WorkerThread *worker);
void worker_report_notes(WorkerThread *worker, List *notes); /* they count as unstored until they are heard */
void worker_hand_back(WorkerThread *worker, List *assignments, Usec took);
void worker_hand_back_one(WorkerThread *worker, Assignment *assignment, Assignment *begun);

/* A worker's thread. It sleeps until it is sent something, does all that may block for its jobs, and
 * answers with reports. */
#pragma once

#include "exec/site.h"
#include "exec/task.h"

typedef struct Worker Worker;

typedef enum ReportKind {
    REPORT_READY,
    REPORT_OUTPUT,    /* a job's output files have grown */
    REPORT_LINGERING, /* a command has ended and left processes behind */
    REPORT_FINISHED,  /* hands the assignment back */
    REPORT_DYING,     /* the thread is exiting though it was not dismissed */
    REPORT_EXITED,    /* the thread's last; follow with worker_free() */
} ReportKind;

typedef struct Report {
    ListNode node;
    ReportKind kind;
    WorkerThread *from;
    Assignment *assignment;
    int error; /* why the thread exited, if it could not start */
} Report;

struct WorkerThread {
    /* Only for the main thread. */
    Worker *worker;
    bool dying;

    /* Constant. */
    const Site *site;
    const TaskKind *kind;
    char *name, *pool;
    pthread_t thread;

    Mailbox inbox;
    _Atomic pid_t runner;
    Task *task; /* only for the thread */
};

/* For the main thread. */
int worker_start(const Site *site, const TaskKind *kind, const char *name, const char *pool,
                 WorkerThread **result);
void worker_assign(WorkerThread *worker, Assignment *assignment);
void worker_signal(WorkerThread *worker, JobId job, int signal, SignalReach reach);
void worker_kill_job(const WorkerThread *worker); /* without the help of its thread */
void worker_dismiss(WorkerThread *worker);
void worker_free(WorkerThread *worker);

/* For tasks. */
void worker_report(WorkerThread *worker, ReportKind kind, Assignment *assignment);

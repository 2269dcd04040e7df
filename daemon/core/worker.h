/* A worker as the scheduler sees it, from its start to its end. In a handler pool it lives exactly as long as
 * its handler, and is starting until that is ready. */
#pragma once

#include "core/queue.h"

typedef struct WorkerThread WorkerThread;

/* In the last two it counts only against max_total_workers. */
typedef enum WorkerPhase {
    WORKER_STARTING,
    WORKER_READY,
    WORKER_DISMISSED,
    WORKER_LEAKED,
} WorkerPhase;

/* See core/deadline.h. */
typedef enum KillStep {
    KILL_NOT_BEGUN,
    KILL_AFTER_GRACE,
    KILL_SENT_SIGTERM,
    KILL_SENT_SIGKILL,
} KillStep;

/* Why a handler is to be replaced, in rising order of weight; see core/renewal.h. */
typedef enum Outdated {
    OUTDATED_NOT,
    OUTDATED_BY_USE, /* it is getting near max_jobs */
    OUTDATED_ON_REQUEST,
    OUTDATED_BY_SETTINGS,
} Outdated;

typedef struct Worker {
    ListNode in_pool;
    ListNode in_vacant; /* in the pool's `idle` or `starting` while it has no attempt */
    Pool *pool;
    int64_t number;
    char name[32];
    WorkerPhase phase;
    List attempts;        /* the one at work, and those that are written ahead */
    List grants;          /* a leaked worker keeps them, since its processes are still there */
    Usec since;           /* it has been starting, idle, busy with this job, or leaked */
    JobId leaked_on;      /* or 0 */
    WorkerThread *thread; /* the caller's */

    TreeNode by_deadline; /* unless `deadline` is NEVER */
    Usec deadline;
    KillStep kill_step;
    bool retiring; /* it takes no more jobs, and is dismissed after those that it has */

    bool has_handler;
    bool was_ready, has_served;
    bool broken, too_slow_to_start; /* its handler is ending unbidden */
    Outdated outdated;
    int64_t jobs_begun;
    Usec born, yields_from;
} Worker;

/* Events. After scheduler_worker_gone() the worker is freed. */
void scheduler_worker_ready(Scheduler *scheduler, Worker *worker);
void scheduler_worker_broke(Scheduler *scheduler, Worker *worker); /* its handler will answer no more */
void scheduler_worker_dying(Scheduler *scheduler, Worker *worker); /* its thread is exiting */
void scheduler_worker_gone(Scheduler *scheduler, Worker *worker);

/* For the rest of the core. */
Worker *worker_create(Scheduler *scheduler, Pool *pool);
Worker *pool_take_worker(Scheduler *scheduler, Pool *pool);
void pool_return_worker(Scheduler *scheduler, Worker *worker);
void worker_retire(Scheduler *scheduler, Worker *worker);
void worker_write_off(Scheduler *scheduler, Worker *worker, StopReason stop_reason);

/* A worker as the scheduler sees it: how one is made, taken for a job, given back and retired.
 *
 * In a handler pool a worker lives exactly as long as its handler, and is starting until the handler is
 * ready. What workers report, and what happens when they fail, is in core/supervision.h. */
#pragma once

#include "core/deadline.h"

typedef struct Job Job;
typedef struct WorkerThread WorkerThread;

/* A dismissed or leaked worker no longer counts in its pool, but still against max_total_workers. */
typedef enum WorkerPhase {
    WORKER_STARTING,
    WORKER_READY,
    WORKER_DISMISSED,
    WORKER_LEAKED,
} WorkerPhase;

/* Why a handler is to be replaced, in rising order of weight; see core/renewal.h. */
typedef enum Outdated {
    OUTDATED_NOT,
    OUTDATED_BY_USE, /* it is getting near max_jobs */
    OUTDATED_ON_REQUEST,
    OUTDATED_BY_SETTINGS,
} Outdated;

struct Worker {
    ListNode in_pool;
    ListNode in_vacant; /* in the pool's `idle` or `starting` while it has no attempt */
    Pool *pool;
    int64_t number;
    char name[32];
    JobKind kind; /* its pool's when it started */
    WorkerPhase phase;
    WorkerThread *thread; /* see worker_attach() */

    /* It works on the first `capacity` of its attempts. The others are prefetched, and wait behind those. */
    List attempts;
    size_t capacity;
    int64_t blocked_parents; /* among its attempts */
    int64_t waiters;         /* a working count of core/deadlock.c */

    /* See core/concurrency.h. */
    int64_t suspected;
    size_t company_max, company_at_break;

    List grants; /* a leaked worker keeps them, since its processes are still there */
    Deadline deadline;
    Usec born;
    Usec since;       /* when it became what `status` shows: starting, idle, busy with this job, or leaked */
    Usec yields_from; /* see core/yield.h */
    JobId leaked_on;  /* the job that it did not come back from, or 0 */
    int64_t jobs_begun;
    Outdated outdated;

    bool retiring; /* it takes no more jobs, and is dismissed after those that it has */
    bool was_ready, has_served;
    bool broken; /* its handler is ending, though it was not dismissed */
    bool too_slow_to_start;
};

/* Keeps the caller's thread with the worker. The scheduler never looks into it. */
void worker_attach(Worker *worker, WorkerThread *thread);

/* For the rest of the core. */
Worker *worker_new(Scheduler *scheduler, Pool *pool, JobKind kind); /* only counts it; see core/adoption.h */
Worker *worker_create(Scheduler *scheduler, Pool *pool);
Worker *pool_take_worker(Scheduler *scheduler, const Job *job);
void pool_return_worker(Scheduler *scheduler, Worker *worker); /* it has no attempt left */
List *worker_vacant_list(Worker *worker);
void worker_leave_pool(Worker *worker, WorkerPhase phase);

/* Also an event, for a handler that is stuck on one of its jobs. It is dismissed once it has no attempt. A
 * worker that is starting must have none. */
void worker_retire(Scheduler *scheduler, Worker *worker);

/* Counts a job against max_jobs. */
void worker_count_job(Scheduler *scheduler, Worker *worker);

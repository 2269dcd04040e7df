/* Handlers that work on many jobs at once.
 *
 * A job goes to the handler that has fewest, and another handler is started only for jobs that the others
 * have no room for. When a handler dies, any of its jobs may be the cause. Each is then run again in a much
 * smaller company, and so on, until the cause dies alone. A job's `suspicion` is 0, or else 1 plus the binary
 * logarithm of the largest company in which it may run. */
#pragma once

#include "core/model.h"

/* The busy handler that is to take the job, or NULL. `job` is NULL for one that is under no suspicion. */
Worker *pool_busy_worker_for(const Pool *pool, const Job *job);

/* Whether the job needs no new worker. */
static inline bool pool_has_worker_for(const Pool *pool, const Job *job) {
    return pool_has_vacant_worker(pool) || pool_busy_worker_for(pool, job);
}

static inline bool worker_could_take_child(const Worker *worker) {
    return worker->capacity > 1 && worker->blocked_parents > 0 && worker->phase == WORKER_READY &&
           !worker->broken && worker->kind == worker->pool->limits.kind;
}

/* A handler that has a place for a child, whatever suspicion says and even if it is retiring, or NULL. It is
 * the last resort, because the child's parent may be what keeps the pool from getting another. */
Worker *pool_last_resort(const Pool *pool);

/* Whether a job that no handler has room for calls for another handler. */
bool pool_wants_worker(const Pool *pool);

/* The Wait.waiter of a call from the processes of a worker that has an attempt. With many jobs in one handler
 * it cannot be known which one calls, so a negative number then names the handler itself. */
JobId worker_as_waiter(const Worker *worker);

/* The attempt that stands for the caller in such a handler, or NULL. It matters only that each wait has an
 * attempt of its own, and so frees one place. `awaited` may be NULL. */
Attempt *handler_likely_caller(const Scheduler *scheduler, JobId waiter, const IdSet *awaited);

/* For the rest of the core. */
void job_suspect_with(Job *job, size_t company);
void worker_count_suspicion(Worker *worker, const Job *job, int change);
Worker *pool_least_busy_worker(const Pool *pool); /* NULL unless the pool has concurrency */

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

/* Whether a job that no handler has room for calls for another handler. */
bool pool_wants_worker(const Pool *pool);

/* The attempt that a call from the worker's processes is taken to come from, or NULL. With many jobs in one
 * process that cannot be known, but it matters only that each wait frees one place. */
Attempt *worker_likely_caller(const Worker *worker);

/* For the rest of the core. */
void job_suspect_with(Job *job, size_t company);
void worker_count_suspicion(Worker *worker, const Job *job, int change);
Worker *pool_least_busy_worker(const Pool *pool); /* NULL unless the pool has concurrency */

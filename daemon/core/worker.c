/* Creates and dismisses workers, and keeps each pool's lists of idle and starting ones. */
#include "core/worker.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/concurrency.h"
#include "core/model.h"

List *worker_vacant_list(Worker *worker) {
    return worker->phase == WORKER_STARTING ? &worker->pool->starting : &worker->pool->idle;
}

void worker_leave_pool(Worker *worker, WorkerPhase phase) {
    worker->pool->size--;
    worker->pool->retiring -= worker->retiring;
    worker->phase = phase;
}

/* A ready handler exits at the end of its input, so it gets time to do that. One that is still loading
 * would not notice, so it gets SIGTERM at once. */
static void dismiss(Scheduler *scheduler, Worker *worker) {
    worker_leave_pool(worker, WORKER_DISMISSED);
    scheduler->workers_leaving++;
    scheduler_emit(scheduler, (Action){ACTION_STOP_WORKER, .worker = worker});
    if (worker->kind == KIND_PAYLOAD)
        deadline_begin_stop(scheduler, &worker->deadline,
                            worker->was_ready ? MAX(worker->pool->limits.kill_timeout, SHORT_GRACE) : 0);
}

void pool_return_worker(Scheduler *scheduler, Worker *worker) {
    if (worker->phase == WORKER_LEAKED)
        return;
    grants_return_jobs(&worker->grants);
    if (worker->phase == WORKER_READY)
        worker->since = scheduler->now;
    if (worker->retiring)
        dismiss(scheduler, worker);
    else
        list_append(worker_vacant_list(worker), &worker->in_vacant);
}

Worker *worker_new(Scheduler *scheduler, Pool *pool, JobKind kind) {
    Worker *worker = NEW(Worker);

    *worker = (Worker){.pool = pool,
                       .number = scheduler->workers_started++,
                       .phase = WORKER_STARTING,
                       .since = scheduler->now,
                       .born = scheduler->now,
                       .capacity = kind == pool->limits.kind ? (size_t)pool->limits.concurrency : 1,
                       .deadline = {worker, .due = NEVER},
                       .kind = kind};
    snprintf(worker->name, sizeof worker->name, "worker-%" PRId64, worker->number);
    list_append(&pool->workers, &worker->in_pool);
    pool->size++;
    scheduler->worker_count++;
    return worker;
}

Worker *worker_create(Scheduler *scheduler, Pool *pool) {
    Worker *worker = worker_new(scheduler, pool, pool->limits.kind);

    pool->owes_successor = false;
    grants_take_for_worker(scheduler, pool, &worker->grants);
    deadline_set(scheduler, &worker->deadline, usec_after(scheduler->now, pool->limits.start_timeout));
    pool_return_worker(scheduler, worker);
    scheduler_emit(scheduler, (Action){ACTION_START_WORKER, .worker = worker});
    return worker;
}

Worker *pool_take_worker(Scheduler *scheduler, const Job *job) {
    Pool *pool = job_pool(job);
    Worker *busy = pool->idle.size == 0 ? pool_busy_worker_for(pool, job) : nullptr;

    /* Only a child gets here without a worker. It goes wherever there is room, rather than hold up its
     * parent. */
    if (!busy && !pool_has_vacant_worker(pool) && !pool_may_grow(scheduler, pool)) {
        busy = pool_busy_worker_for(pool, nullptr);
        busy = busy ? busy : pool_last_resort(pool);
    }
    if (busy)
        return busy;
    if (!pool_has_vacant_worker(pool))
        worker_create(scheduler, pool);

    /* The most recently used worker has the warmest caches, and taking it lets the others reach
     * idle_timeout. */
    Worker *worker = pool->idle.size > 0 ? LIST_LAST(&pool->idle, Worker, in_vacant)
                                         : LIST_FIRST(&pool->starting, Worker, in_vacant);
    list_remove(worker_vacant_list(worker), &worker->in_vacant);
    if (worker->phase == WORKER_READY)
        worker->since = scheduler->now;
    return worker;
}

void worker_retire(Scheduler *scheduler, Worker *worker) {
    if (worker->retiring || worker->phase > WORKER_READY)
        return;
    worker->retiring = true;
    worker->pool->retiring++;
    if (worker->attempts.size == 0) {
        list_remove(worker_vacant_list(worker), &worker->in_vacant);
        dismiss(scheduler, worker);
    }
}

/* Under an even load all workers would reach max_jobs together and leave the pool with none. So they are
 * renewed one at a time, from three quarters of max_jobs on. */
void worker_count_job(Scheduler *scheduler, Worker *worker) {
    Pool *pool = worker->pool;

    if (++worker->jobs_begun >= pool->limits.max_jobs) {
        worker_retire(scheduler, worker);
    } else if (worker->jobs_begun > pool->limits.max_jobs / 4 * 3 && pool->size > 1 && !worker->outdated) {
        worker->outdated = OUTDATED_BY_USE;
        pool->renewing = true;
    }
}

void worker_attach(Worker *worker, WorkerThread *thread) {
    worker->thread = thread;
}

#include "core/worker.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/deadline.h"
#include "core/renewal.h"

static const Usec BACKOFF_MIN = 250 * MSEC, BACKOFF_MAX = 30 * SECOND;

static List *vacant_list(Worker *worker) {
    return worker->phase == WORKER_STARTING ? &worker->pool->starting : &worker->pool->idle;
}

/* It leaves the pool's size. */
static void leave(Worker *worker, WorkerPhase phase) {
    worker->pool->size--;
    worker->pool->retiring -= worker->retiring;
    worker->phase = phase;
}

/* A handler that is ready exits at the end of its input. One that is loading would not notice. */
static void dismiss(Scheduler *scheduler, Worker *worker) {
    leave(worker, WORKER_DISMISSED);
    scheduler->workers_leaving++;
    scheduler_emit(scheduler, (Action){ACTION_STOP_WORKER, .worker = worker});
    if (worker->has_handler)
        worker_begin_stop(scheduler, worker,
                          worker->was_ready ? MAX(worker->pool->limits.kill_timeout, SHORT_GRACE) : 0);
}

void pool_return_worker(Scheduler *scheduler, Worker *worker) {
    if (worker->phase == WORKER_LEAKED)
        return;
    if (!worker->has_handler)
        grants_return(&worker->grants);
    if (worker->phase == WORKER_READY)
        worker->since = scheduler->now;
    if (worker->retiring)
        dismiss(scheduler, worker);
    else
        list_append(vacant_list(worker), &worker->in_vacant);
}

Worker *worker_create(Scheduler *scheduler, Pool *pool) {
    Worker *worker = NEW(Worker);

    *worker = (Worker){.pool = pool,
                       .number = scheduler->workers_started++,
                       .phase = WORKER_STARTING,
                       .since = scheduler->now,
                       .born = scheduler->now,
                       .deadline = NEVER,
                       .has_handler = pool->limits.has_handler};
    snprintf(worker->name, sizeof worker->name, "worker-%" PRId64, worker->number);
    list_append(&pool->workers, &worker->in_pool);
    pool->size++;
    pool->owes_successor = false;
    scheduler->worker_count++;
    if (worker->has_handler) {
        grants_take(scheduler, pool, NULL, &worker->grants);
        worker_set_deadline(scheduler, worker, usec_after(scheduler->now, pool->limits.start_timeout));
    }
    pool_return_worker(scheduler, worker);
    scheduler_emit(scheduler, (Action){ACTION_START_WORKER, .worker = worker});
    return worker;
}

Worker *pool_take_worker(Scheduler *scheduler, Pool *pool) {
    if (!pool_has_vacant_worker(pool))
        worker_create(scheduler, pool);

    /* The newest idle worker has the warmest caches, and leaves the others to grow old. */
    Worker *worker = pool->idle.size > 0 ? LIST_LAST(&pool->idle, Worker, in_vacant)
                                         : LIST_FIRST(&pool->starting, Worker, in_vacant);
    list_remove(vacant_list(worker), &worker->in_vacant);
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
        list_remove(vacant_list(worker), &worker->in_vacant);
        dismiss(scheduler, worker);
    } else if (worker->phase == WORKER_STARTING) {
        scheduler_attempt_returned(scheduler, worker_first_attempt(worker));
    }
}

void scheduler_worker_ready(Scheduler *scheduler, Worker *worker) {
    Attempt *reserved = worker_first_attempt(worker);

    if (worker->phase != WORKER_STARTING)
        return;
    if (!reserved)
        list_remove(vacant_list(worker), &worker->in_vacant);
    worker->phase = WORKER_READY;
    worker->was_ready = true;
    worker->since = scheduler->now;
    worker->yields_from = scheduler->now + (scheduler->now - worker->born);
    worker->pool->failing = false;
    worker_set_deadline(scheduler, worker, NEVER);
    if (reserved)
        attempt_begin(scheduler, reserved);
    else
        pool_return_worker(scheduler, worker);
    renewal_succeed(scheduler, worker);
}

/* Workers that were started together and fail together count once. A long calm forgives. */
static void back_off(const Scheduler *scheduler, Pool *pool) {
    pool->failing = true;
    if (scheduler->now < pool->grow_after)
        return;
    if (scheduler->now - pool->grow_after > 2 * BACKOFF_MAX)
        pool->backoff = 0;
    pool->backoff = MIN(MAX(2 * pool->backoff, BACKOFF_MIN), BACKOFF_MAX);
    pool->grow_after = scheduler->now + pool->backoff;
}

void scheduler_worker_broke(Scheduler *scheduler, Worker *worker) {
    if (worker->broken || worker->phase > WORKER_READY)
        return;
    worker->broken = true;
    worker->pool->counters.replaced += worker->was_ready;
    if (!worker->has_served && (worker->attempts.size == 0 || !worker->was_ready))
        back_off(scheduler, worker->pool);
    worker_begin_stop(scheduler, worker, SHORT_GRACE);
    worker_retire(scheduler, worker);
}

void worker_write_off(Scheduler *scheduler, Worker *worker, StopReason stop_reason) {
    Pool *pool = worker->pool;
    bool is_missed = worker->phase != WORKER_DISMISSED;

    if (is_missed && worker->attempts.size == 0)
        list_remove(vacant_list(worker), &worker->in_vacant);
    if (is_missed)
        leave(worker, WORKER_LEAKED);
    else
        scheduler->workers_leaving--;
    worker->phase = WORKER_LEAKED;
    worker->since = scheduler->now;
    worker->leaked_on = worker->attempts.size > 0 ? worker_first_attempt(worker)->job->id : 0;
    worker_set_deadline(scheduler, worker, NEVER);
    pool->counters.replaced += is_missed && !worker->broken;
    scheduler->workers_leaked++;
    scheduler_emit(scheduler, (Action){ACTION_WRITE_OFF_WORKER, .worker = worker});
    LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker)
        attempt_abandon(scheduler, attempt, stop_reason);
    if (is_missed && pool->size - pool_places_shared(pool) < pool_bounds_now(scheduler, pool).max &&
        pool_may_grow(scheduler, pool))
        worker_create(scheduler, pool);
}

void scheduler_worker_dying(Scheduler *scheduler, Worker *worker) {
    if (worker->phase == WORKER_READY)
        worker_write_off(scheduler, worker, STOP_WORKER_LOST);
}

void scheduler_worker_gone(Scheduler *scheduler, Worker *worker) {
    Pool *pool = worker->pool;

    if (worker->phase == WORKER_DISMISSED) {
        scheduler->workers_leaving--;
    } else if (worker->phase == WORKER_LEAKED) {
        scheduler->workers_leaked--;
    } else {
        if (worker->attempts.size > 0)
            scheduler_attempt_returned(scheduler, worker_first_attempt(worker));
        list_remove(vacant_list(worker), &worker->in_vacant);
        pool->size--;
        back_off(scheduler, pool);
    }
    if (worker->broken && worker->was_ready && !worker->has_served)
        back_off(scheduler, pool);
    if (worker->has_served)
        pool->backoff = 0;
    if (pool->successor == worker)
        pool->successor = NULL;
    grants_return(&worker->grants);
    worker_set_deadline(scheduler, worker, NEVER);
    list_remove(&pool->workers, &worker->in_pool);
    scheduler->worker_count--;
    free(worker);
}

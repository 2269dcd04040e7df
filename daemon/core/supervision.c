/* Backs off when a pool's workers fail to start, and writes off and replaces a worker that survives
 * SIGKILL. */
#include "core/supervision.h"

#include "core/renewal.h"

constexpr Usec BACKOFF_MIN = 250 * MSEC;
constexpr Usec BACKOFF_MAX = 30 * SECOND;

void scheduler_worker_ready(Scheduler *scheduler, Worker *worker) {
    Attempt *reserved = worker_first_attempt(worker);

    if (worker->phase != WORKER_STARTING)
        return;
    if (!reserved)
        list_remove(worker_vacant_list(worker), &worker->in_vacant);
    worker->phase = WORKER_READY;
    worker->was_ready = true;
    worker->since = scheduler->now;
    worker->yields_from = scheduler->now + (scheduler->now - worker->born);
    worker->pool->failing = false;
    deadline_set(scheduler, &worker->deadline, NEVER);
    if (reserved)
        attempt_begin(scheduler, reserved);
    else
        pool_return_worker(scheduler, worker);
    renewal_succeed(scheduler, worker);
}

/* Workers that were started together and fail together count once. After a long time without a failure,
 * the back-off begins anew. */
static void back_off(const Scheduler *scheduler, Pool *pool) {
    pool->failing = true;
    if (scheduler->now < pool->grow_after)
        return;
    if (scheduler->now - pool->grow_after > 2 * BACKOFF_MAX)
        pool->backoff = 0;
    pool->backoff = MIN(MAX(2 * pool->backoff, BACKOFF_MIN), BACKOFF_MAX);
    pool->grow_after = scheduler->now + pool->backoff;
}

/* All of a worker's attempts end with its handler. So the worker's own stop replaces their deadlines, and
 * goes on from the furthest step that any of them has reached. */
static void take_over_stops(Scheduler *scheduler, Worker *worker) {
    LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker) {
        if (attempt->deadline.kill_step > worker->deadline.kill_step) {
            worker->deadline.kill_step = attempt->deadline.kill_step;
            deadline_set(scheduler, &worker->deadline, attempt->deadline.due);
        }
        deadline_set(scheduler, &attempt->deadline, NEVER);
    }
}

void scheduler_worker_broke(Scheduler *scheduler, Worker *worker) {
    if (worker->broken || worker->phase > WORKER_READY)
        return;
    worker->broken = true;
    worker->company_at_break = worker->attempts.size;
    worker->pool->counters.replaced += worker->was_ready;
    if (!worker->has_served && (worker->attempts.size == 0 || !worker->was_ready))
        back_off(scheduler, worker->pool);
    take_over_stops(scheduler, worker);
    deadline_begin_stop(scheduler, &worker->deadline, SHORT_GRACE);
    worker_take_back_reserved(scheduler, worker);
    worker_retire(scheduler, worker);
}

static void worker_write_off(Scheduler *scheduler, Worker *worker, StopReason stop_reason) {
    Pool *pool = worker->pool;
    bool was_in_pool = worker->phase != WORKER_DISMISSED;

    if (was_in_pool && worker->attempts.size == 0)
        list_remove(worker_vacant_list(worker), &worker->in_vacant);
    if (was_in_pool)
        worker_leave_pool(worker, WORKER_LEAKED);
    else
        scheduler->workers_leaving--;
    worker->phase = WORKER_LEAKED;
    worker->since = scheduler->now;
    worker->leaked_on = worker->attempts.size > 0 ? worker_first_attempt(worker)->job->id : 0;
    deadline_set(scheduler, &worker->deadline, NEVER);
    pool->counters.replaced += was_in_pool && !worker->broken;
    scheduler->workers_leaked++;
    scheduler_emit(scheduler, (Action){ACTION_WRITE_OFF_WORKER, .worker = worker});
    LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker)
        attempt_abandon(scheduler, attempt, stop_reason);
    if (was_in_pool && pool->size - pool_workers_for_children(pool) < pool_bounds_now(scheduler, pool).max &&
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
        LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker)
            attempt_requeue(scheduler, attempt);
        list_remove(worker_vacant_list(worker), &worker->in_vacant);
        pool->size--;
        back_off(scheduler, pool);
    }
    if (worker->broken && worker->was_ready && !worker->has_served)
        back_off(scheduler, pool);
    if (worker->has_served)
        pool->backoff = 0;
    if (pool->successor == worker)
        pool->successor = nullptr;
    grants_return(&worker->grants);
    deadline_set(scheduler, &worker->deadline, NEVER);
    list_remove(&pool->workers, &worker->in_pool);
    scheduler->worker_count--;
    free(worker);
}

static void expire(Scheduler *scheduler, Deadline *deadline) {
    if (deadline->kill_step == KILL_SENT_SIGKILL) {
        worker_write_off(scheduler, deadline->worker, STOP_HANDLER_LOST);
    } else if (deadline->kill_step != KILL_NOT_BEGUN) {
        deadline_escalate(scheduler, deadline);
    } else if (deadline->attempt) {
        attempt_expire(scheduler, deadline->attempt);
    } else {
        deadline->worker->too_slow_to_start = true;
        scheduler_worker_broke(scheduler, deadline->worker);
    }
}

Usec deadlines_expire(Scheduler *scheduler) {
    Deadline *deadline = nullptr;

    while ((deadline = deadline_first(scheduler)) && deadline->due <= scheduler->now)
        expire(scheduler, deadline);
    return deadline ? deadline->due : NEVER;
}

/* Takes one step of a renewal at a time: starts a successor, or retires an outdated handler. */
#include "core/renewal.h"

void scheduler_renew_pool(Scheduler *scheduler, Pool *pool, Outdated why) {
    pool->renewing = true;
    pool->failing = false;
    pool->backoff = pool->grow_after = 0;
    pool->successor = nullptr;
    /* Even if there is no handler to replace, whoever asked for the renewal wants to know that a new one
     * can start. */
    pool->owes_successor |= why == OUTDATED_ON_REQUEST && pool_ready_workers(pool) == 0;
    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool) {
        worker->outdated = MAX(worker->outdated, why);
        if (worker->phase == WORKER_STARTING || worker->kind != pool->limits.kind) {
            worker_take_back_reserved(scheduler, worker);
            worker_retire(scheduler, worker);
        }
    }
}

void scheduler_call_off_renewal(Pool *pool) {
    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
        if (worker->outdated == OUTDATED_ON_REQUEST)
            worker->outdated = OUTDATED_NOT;
}

bool pool_is_renewed(const Pool *pool) {
    bool loading = pool->owes_successor, proven = false;

    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool) {
        if (worker->phase != WORKER_LEAKED && worker->outdated >= OUTDATED_ON_REQUEST)
            return false;
        loading |= worker->phase != WORKER_LEAKED && !worker->was_ready;
        proven |= worker->phase == WORKER_READY;
    }
    return proven || !loading;
}

/* The outdated worker to retire next, or NULL. An idle one is preferred. */
static Worker *next_to_go(const Pool *pool) {
    Worker *next = nullptr;

    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
        if (worker->outdated && worker->phase == WORKER_READY && !worker->retiring &&
            (!next || (next->attempts.size > 0 && worker->attempts.size == 0)))
            next = worker;
    return next;
}

static bool is_in_mid_step(const Pool *pool) {
    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
        if (worker->phase != WORKER_LEAKED && (worker->outdated ? worker->retiring : !worker->was_ready))
            return true;
    return false;
}

void renewal_advance(Scheduler *scheduler, Pool *pool) {
    Worker *old = pool->renewing ? next_to_go(pool) : nullptr;

    pool->renewing = old;
    if ((!old && !pool->owes_successor) || is_in_mid_step(pool) || scheduler->now < pool->grow_after)
        return;

    int64_t max = pool_bounds_now(scheduler, pool).max;
    bool has_room = pool->size <= max && pool_may_grow(scheduler, pool);
    if (TAKE(pool->owes_successor)) {
        if (has_room && pool->size < max)
            worker_create(scheduler, pool);
    } else if (max > 0 && has_room) {
        pool->successor = worker_create(scheduler, pool);
    } else if (max > 0 && old && old->outdated >= OUTDATED_ON_REQUEST) {
        worker_retire(scheduler, old);
        pool->owes_successor = true;
    }
}

void renewal_succeed(Scheduler *scheduler, Worker *ready) {
    Pool *pool = ready->pool;
    Worker *old = pool->successor == ready ? next_to_go(pool) : nullptr;

    if (pool->successor == ready)
        pool->successor = nullptr;
    if (old)
        worker_retire(scheduler, old);
}

/* Chooses among the busy handlers of a pool, and narrows down which job makes handlers die. */
#include "core/concurrency.h"

/* Each death costs the innocent jobs a delivery, so a company shrinks by more than half. */
constexpr size_t COMPANY_SHRINKS_BY = 8;

static size_t company_max(const Job *job) {
    return job && job->suspicion ? (size_t)1 << (job->suspicion - 1) : SIZE_MAX;
}

void job_suspect_with(Job *job, size_t company) {
    job->suspicion = 1;
    while (company_max(job) * 2 * COMPANY_SHRINKS_BY <= company)
        job->suspicion++;
}

void worker_count_suspicion(Worker *worker, const Job *job, int change) {
    if (!job->suspicion)
        return;
    if (change > 0)
        worker->company_max =
            worker->suspected > 0 ? MIN(worker->company_max, company_max(job)) : company_max(job);
    worker->suspected += change;
}

static Worker *least_busy(const Pool *pool, bool needs_room, const Job *job) {
    Worker *best = nullptr;

    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool) {
        size_t jobs = worker->attempts.size;
        bool has_room = jobs < MIN(worker->capacity, company_max(job)) &&
                        (worker->suspected == 0 || jobs < worker->company_max);
        if (worker->phase == WORKER_READY && !worker->retiring && jobs > 0 && (has_room || !needs_room) &&
            (!best || jobs < best->attempts.size))
            best = worker;
    }
    return best;
}

Worker *pool_busy_worker_for(const Pool *pool, const Job *job) {
    return pool->limits.concurrency > 1 ? least_busy(pool, true, job) : nullptr;
}

Worker *pool_least_busy_worker(const Pool *pool) {
    return pool->limits.concurrency > 1 ? least_busy(pool, false, nullptr) : nullptr;
}

Worker *pool_last_resort(const Pool *pool) {
    if (pool->blocked_parents > 0)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            if (worker_could_take_child(worker) && worker->attempts.size < worker->capacity)
                return worker;
    return nullptr;
}

/* A retiring handler may be busy with one job for long, so each may have a successor meanwhile. */
bool pool_wants_worker(const Pool *pool) {
    int64_t concurrency = pool->limits.concurrency, max = pool_bounds(pool).max;

    return concurrency == 1 ||
           (pool->size - MIN(pool->retiring, max) < max &&
            (pool->reserved == 0 || pool->queue.size > pool->reserved * (concurrency - 1)));
}

JobId worker_as_waiter(const Worker *worker) {
    return worker->capacity > 1 ? -1 - worker->number : worker_first_attempt(worker)->job->id;
}

static Attempt *likely_caller(const Worker *worker, const IdSet *awaited) {
    for (const ListNode *node = worker->attempts.last; node; node = node->previous) {
        Attempt *attempt = container_of(node, Attempt, in_worker);
        if (attempt->waits.size == 0 && attempt->stage == ATTEMPT_RUNNING &&
            !(awaited && idset_contains(awaited, attempt->job->id)))
            return attempt;
    }
    return worker_first_attempt(worker);
}

Attempt *handler_likely_caller(const Scheduler *scheduler, JobId waiter, const IdSet *awaited) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            if (worker->number == -1 - waiter)
                return worker->phase == WORKER_READY && !worker->broken ? likely_caller(worker, awaited)
                                                                        : nullptr;
    return nullptr;
}

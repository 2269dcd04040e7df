/* Decides whether a worker gets a second command. */
#include "core/start_ahead.h"

#include "core/block.h"
#include "core/cancel.h"

constexpr int64_t SHORT_RUNS_NEEDED = 16;

void start_ahead_note_run(Pool *pool, Usec ran) {
    pool->short_runs = ran < START_AHEAD_HOLD ? pool->short_runs + 1 : 0;
}

/* With all queued jobs in one subqueue, it is clear whose turn comes next. */
static const Subqueue *only_subqueue(const Pool *pool) {
    LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue) {
        const Subqueue *subqueue = subqueue_set_next(&user_queue->ready, nullptr);
        if (subqueue)
            return subqueue->size == pool->queue.size ? subqueue : nullptr;
    }
    return nullptr;
}

bool pool_starts_ahead(const Scheduler *scheduler, const Pool *pool) {
    if (pool->short_runs < SHORT_RUNS_NEEDED || pool->queue.size <= pool->running ||
        pool->limits.rate.count > 0 || pool->running != pool_places(pool) || pool->blocked_parents > 0 ||
        pool_block(scheduler, pool) || pool_gives_way(scheduler, pool))
        return false;

    const Subqueue *subqueue = only_subqueue(pool);
    return subqueue && subqueue->kind == KIND_COMMAND && subqueue_suits_pool(subqueue) &&
           !subqueue_has_needs(subqueue) && !subqueue->head->no_prefetch &&
           !job_is_being_cancelled(scheduler, subqueue->head);
}

void scheduler_attempt_began(Scheduler *scheduler, Attempt *attempt) {
    Worker *worker = attempt->worker;

    if (attempt->stage == ATTEMPT_RUNNING && worker->attempts.size == 1 && worker->grants.size == 0 &&
        !worker->retiring && !attempt->parent && !attempt->job->no_prefetch &&
        pool_starts_ahead(scheduler, worker->pool))
        attempt_create_on(scheduler, only_subqueue(worker->pool)->head, worker);
}

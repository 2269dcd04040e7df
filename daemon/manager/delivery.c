#include "manager/delivery.h"

#include "manager/execution.h"
#include "manager/handlers.h"

/* However many jobs are written ahead, and however slow the disk, memory stays bounded. */
static const size_t BYTES_AHEAD_MAX = MIB;

static Attempt *attempt_at(const ListNode *node) {
    return container_of_or_null(node, Attempt, in_worker);
}

/* Those that have been assigned come first. */
static Attempt *first_unassigned(const Worker *worker) {
    Attempt *first = NULL;

    for (Attempt *attempt = attempt_at(worker->attempts.last); attempt && !attempt->execution->assigned;
         attempt = attempt_at(attempt->in_worker.previous))
        first = attempt;
    return first;
}

static bool has_room(const Manager *manager, const Worker *worker) {
    return !worker->broken && worker->thread->bytes_assigned < BYTES_AHEAD_MAX &&
           manager->unstored_results < UNSTORED_RESULTS_MAX && !store_is_failing(manager->store);
}

static bool deliver_to(Manager *manager, Worker *worker, PayloadCache *payload_cache) {
    List assignments = {0};
    bool acted = false, missed = false;

    for (Attempt *attempt = first_unassigned(worker), *next; attempt; attempt = next) {
        Execution *execution = attempt->execution;
        next = attempt_at(attempt->in_worker.next);
        if (attempt->stop_reason != STOP_NONE) {
            execution_finish(execution);
            acted = true;
        } else if (execution->awaits_store || !has_room(manager, worker) ||
                   (missed && payload_cache->loading)) {
            break;
        } else if (!missed && payload_cache_take(payload_cache, &execution->assignment)) {
            execution_assign(execution, &assignments);
            acted = true;
        } else {
            payload_cache_want(payload_cache, attempt->job->id);
            missed = true;
        }
    }
    if (assignments.size > 0)
        worker_assign(worker->thread, &assignments);
    return acted;
}

bool deliver_payloads(Manager *manager) {
    bool acted = false;

    LIST_FOR_EACH(Pool, pool, &manager->scheduler.pools, in_scheduler) {
        if (!pool->handlers)
            continue;
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            if (worker->kind == KIND_PAYLOAD && worker->phase == WORKER_READY)
                acted |= deliver_to(manager, worker, &pool->handlers->payload_cache);
        payload_cache_replenish(&pool->handlers->payload_cache, manager, pool);
        handlers_settle_restarts(pool);
    }
    return acted;
}

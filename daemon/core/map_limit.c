/* Finds the limits of maps, and says when a child may pass one. core/queue.c moves their jobs. */
#include "core/map_limit.h"

#include "core/model.h"

int map_limit_compare(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, MapLimit, by_batch)->batch, container_of(b, MapLimit, by_batch)->batch);
}

MapLimit *user_queue_next_limit(const UserQueue *user_queue, const MapLimit *after) {
    const Tree *limits = &user_queue->map_limits;

    return container_of_or_null(after ? tree_after(limits, &after->by_batch) : tree_first(limits), MapLimit,
                                by_batch);
}

MapLimit *user_queue_map_limit(UserQueue *user_queue, BatchId batch, int64_t max) {
    MapLimit *limit = user_queue_next_limit(user_queue, &(MapLimit){.batch = batch - 1});

    if (!limit || limit->batch != batch) {
        limit = NEW(MapLimit);
        *limit = (MapLimit){
            .user_queue = user_queue, .batch = batch, .max = max, .held.compare = job_compare_in_queue};
        tree_insert(&user_queue->map_limits, &limit->by_batch);
    }
    limit->references++;
    return limit;
}

void map_limit_unref(MapLimit **limit) {
    MapLimit *unused = TAKE(*limit);

    if (!unused || --unused->references > 0)
        return;
    tree_remove(&unused->user_queue->map_limits, &unused->by_batch);
    free(unused);
}

/* Whether another blocked parent could need this one to end: for its own sake, or for something that it
 * holds. */
static bool may_be_needed(const Scheduler *scheduler, const Attempt *parent) {
    const Worker *worker = parent->worker;

    if (job_map_limit(parent->job) || job_group(parent->job) || parent->stores_start ||
        worker->grants.size > 0 || worker->kind == KIND_PAYLOAD ||
        scheduler->worker_count >= scheduler->max_total_workers)
        return true;
    LIST_FOR_EACH(Attempt, other, &scheduler->blocked_parents, in_blocked_parents)
        LIST_FOR_EACH(Wait, wait, &other->waits, in_parent)
            if (wait->jobs && idset_contains(wait_reach(wait), parent->job->id))
                return true;
    return false;
}

bool map_limit_allows(const Scheduler *scheduler, const MapLimit *limit, const Attempt *parent) {
    if (!map_limit_is_reached(limit))
        return true;
    LIST_FOR_EACH(Attempt, attempt, &limit->attempts, in_map_limit)
        if (attempt->worker->blocked_parents == 0)
            return false;
    return parent && may_be_needed(scheduler, parent);
}

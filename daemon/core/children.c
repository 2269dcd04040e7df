/* Offers each blocked parent's place to one of the jobs that it waits for. */
#include "core/children.h"

#include "core/block.h"
#include "core/nesting.h"
#include "core/reach.h"

constexpr int LOOKS_MAX = 16;

/* Whether the child's parent no longer waits for it, while the child itself waits for other jobs. Such a
 * child might keep the parent's place for ever. */
static bool is_unawaited_and_blocked(const Attempt *child) {
    LIST_FOR_EACH(Wait, wait, &child->parent->waits, in_parent)
        if (wait->jobs && idset_contains(wait_reach(wait), child->job->id))
            return false;
    return child->waits.size > 0;
}

static bool yields_to(const Scheduler *scheduler, const Job *job, const Job *first_claimant) {
    if (first_claimant && job_compare_turns(first_claimant, job) < 0)
        LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
            if (subqueue_need(job->subqueue, resource) > 0 &&
                subqueue_need(first_claimant->subqueue, resource) > 0)
                return true;
    return false;
}

/* Offers the parent's place to a job of `subqueue`. `job` is NULL if it has yet to be admitted. */
static ChildDispatch offer(Scheduler *scheduler, Attempt *parent, const Subqueue *subqueue, Job *job,
                           const Job *first_claimant) {
    const Pool *pool = subqueue->user_queue->pool;

    if (!pool_has_place_for_child(scheduler, pool, parent) || !subqueue_suits_pool(subqueue) ||
        (job && (yields_to(scheduler, job, first_claimant) || job_is_being_cancelled(scheduler, job))))
        return CHILDREN_SETTLED;
    if (job && !subqueue_block(scheduler, subqueue, parent).reason) {
        attempt_create(scheduler, job, parent);
        return CHILDREN_STARTED;
    }
    resources_claim(scheduler, subqueue);

    /* A job that is about to be admitted counts as lacking a worker too, so that no other job takes the
     * worker in the meantime. */
    bool lacks_only_worker =
        !subqueue_lacks(subqueue, SUPPLY_FREE) &&
        (pool_can_supply_worker(scheduler, pool) || scheduler->worker_count >= scheduler->max_total_workers);
    return lacks_only_worker ? CHILDREN_STARVED : CHILDREN_SETTLED;
}

static bool all_may_be_waiting(const Group *group) {
    LIST_FOR_EACH(Attempt, attempt, &group->attempts, in_group)
        if (attempt->worker->blocked_parents == 0)
            return false;
    return true;
}

/* Returns the job that has to run next if `awaited` is to end, or NULL if its group has to be waited for. A
 * group whose jobs all wait for other jobs lets an awaited one pass, since they may be waiting for just that.
 * So does an ordered group whose next job needs a dependency or a resource that a parent may be holding up.
 */
static Job *next_in_group(const Scheduler *scheduler, Job *awaited) {
    const Group *group = awaited ? job_group(awaited) : nullptr;
    JobId obstacle = group ? group_held_up_by(group) : 0;

    if (!obstacle && !(group && group_is_ordered(group)))
        return awaited;
    if (!obstacle) {
        Job *first = group_next(group, nullptr);
        return first->subqueue == awaited->subqueue || parents_leave_enough(scheduler, first->subqueue)
                   ? first
                   : awaited;
    }
    if (group->attempts.size > 0)
        return all_may_be_waiting(group) ? awaited : nullptr;
    return gate_first_awaited(scheduler_find_job(scheduler, obstacle)->gate) ? awaited : nullptr;
}

/* Any queued job of the wait will do, since all of them have to end. A few more are tried if the first
 * one's pool has no place, only so that the parent's place does not stay unused. */
static Job *choose_child(const Scheduler *scheduler, const Attempt *parent, Wait *wait) {
    Job *job = wait_next_queued(scheduler, wait, nullptr);

    for (int looks = 1; job && looks < LOOKS_MAX && !wait_is_for_one_subqueue(scheduler, wait) &&
                        !pool_has_place_for_child(scheduler, job_pool(job), parent);
         looks++)
        job = wait_next_queued(scheduler, wait, job);
    job = next_in_group(scheduler, job);
    if (job && !map_limit_allows(scheduler, job_map_limit(job), parent))
        job = nullptr;
    if (job)
        job->subqueue->references++;
    subqueue_unref(&wait->next_child);
    wait->next_child = job ? job->subqueue : nullptr;
    return job;
}

static ChildDispatch serve(Scheduler *scheduler, Attempt *parent, Wait *wait, const Job *first_claimant) {
    if (parent->child && is_unawaited_and_blocked(parent->child))
        nesting_detach(scheduler, parent->child);
    if (parent->child)
        return CHILDREN_SETTLED;
    if (wait->room_in &&
        !map_limit_allows(scheduler, admission_map_limit(container_of(wait, Admission, wait)), parent))
        return CHILDREN_SETTLED;
    if (wait->room_in)
        return offer(scheduler, parent, wait->room_in, nullptr, first_claimant);

    Job *job = choose_child(scheduler, parent, wait);
    return job ? offer(scheduler, parent, job->subqueue, job, first_claimant) : CHILDREN_SETTLED;
}

bool parents_leave_enough(const Scheduler *scheduler, const Subqueue *subqueue) {
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler) {
        int64_t need = subqueue_need(subqueue, resource), left = resource->size;
        if (need == 0)
            continue;
        left -= resource_kept(scheduler, resource);
        LIST_FOR_EACH(Attempt, parent, &scheduler->blocked_parents, in_blocked_parents)
            left -= grants_count(&parent->worker->grants, resource);
        if (need > left)
            return false;
    }
    return true;
}

ChildDispatch children_dispatch(Scheduler *scheduler, const Job *first_claimant) {
    ChildDispatch result = CHILDREN_SETTLED;

    LIST_FOR_EACH(Attempt, parent, &scheduler->blocked_parents, in_blocked_parents)
        LIST_FOR_EACH(Wait, wait, &parent->waits, in_parent) {
            ChildDispatch here = serve(scheduler, parent, wait, first_claimant);
            result = MAX(result, here);
        }
    return result;
}

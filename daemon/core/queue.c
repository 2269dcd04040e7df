#include "core/queue.h"

#include "core/pool.h"

static int compare_turns(const TreeNode *a, const TreeNode *b) {
    const Job *x = OWNER(a, Job, in_lane), *y = OWNER(b, Job, in_lane);

    return x->priority != y->priority ? COMPARE(y->priority, x->priority) : COMPARE(x->id, y->id);
}

static Share *pool_share(Pool *pool, uid_t user) {
    LIST_FOR_EACH(Share, share, &pool->queue.shares, in_queue)
        if (share->user == user)
            return share;

    Share *share = NEW(Share);
    *share = (Share){.pool = pool, .user = user};
    list_append(&pool->queue.shares, &share->in_queue);
    return share;
}

Lane *pool_lane(Pool *pool, uid_t user) {
    Share *share = pool_share(pool, user);

    if (share->lanes.size == 0) {
        Lane *lane = NEW(Lane);
        *lane = (Lane){.share = share, .jobs.compare = compare_turns};
        list_append(&share->lanes, &lane->in_share);
    }
    return LIST_FIRST(&share->lanes, Lane, in_share);
}

void queue_free(Queue *queue) {
    for (Share *share; (share = LIST_POP(&queue->shares, Share, in_queue));) {
        for (Lane *lane; (lane = LIST_POP(&share->lanes, Lane, in_share));)
            free(lane);
        free(share);
    }
}

void queue_add(Job *job) {
    job->state = JOB_QUEUED;
    tree_insert(&job->lane->jobs, &job->in_lane);
    job->lane->share->queued++;
    job_pool(job)->queue.size++;
}

void queue_remove(Job *job) {
    tree_remove(&job->lane->jobs, &job->in_lane);
    job->lane->share->queued--;
    job_pool(job)->queue.size--;
}

Job *lane_first(const Lane *lane) {
    return OWNER_OR_NULL(tree_first(&lane->jobs), Job, in_lane);
}

Job *lane_after(const Job *job) {
    return OWNER_OR_NULL(tree_after(&job->lane->jobs, &job->in_lane), Job, in_lane);
}

Job *queue_next(const Queue *queue) {
    Job *best = NULL;

    LIST_FOR_EACH(Share, share, &queue->shares, in_queue)
        LIST_FOR_EACH(Lane, lane, &share->lanes, in_share) {
            Job *head = lane_first(lane);
            if (head && (!best || compare_turns(&head->in_lane, &best->in_lane) < 0))
                best = head;
        }
    return best;
}

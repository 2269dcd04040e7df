#include "core/queue.h"

#include "core/pool.h"

int job_compare_turns(const Job *a, const Job *b) {
    return a->priority != b->priority ? COMPARE(b->priority, a->priority) : COMPARE(a->id, b->id);
}

static int compare_in_lane(const TreeNode *a, const TreeNode *b) {
    return job_compare_turns(OWNER(a, Job, in_lane), OWNER(b, Job, in_lane));
}

static int compare_heads(const TreeNode *a, const TreeNode *b) {
    return job_compare_turns(OWNER(a, Lane, by_head)->head, OWNER(b, Lane, by_head)->head);
}

static Share *pool_share(Pool *pool, User *user) {
    LIST_FOR_EACH(Share, share, &pool->queue.shares, in_queue)
        if (share->user == user)
            return share;

    Share *share = NEW(Share);
    *share = (Share){.pool = pool, .user = user, .ready.lanes.compare = compare_heads};
    list_append(&pool->queue.shares, &share->in_queue);
    return share;
}

Lane *pool_lane(Pool *pool, User *user, Needs needs, bool payloads, bool isolated) {
    Share *share = pool_share(pool, user);

    LIST_FOR_EACH(Lane, lane, &share->lanes, in_share)
        if (lane->payloads == payloads && lane->isolated == isolated && needs_equal(&lane->needs, &needs)) {
            needs_free(&needs);
            lane->references++;
            return lane;
        }
    Lane *lane = NEW(Lane);
    *lane = (Lane){.share = share,
                   .needs = needs,
                   .payloads = payloads,
                   .isolated = isolated,
                   .jobs.compare = compare_in_lane,
                   .references = 1};
    list_append(&share->lanes, &lane->in_share);
    return lane;
}

void lane_unref(Lane **lane) {
    Lane *unused = TAKE(*lane);

    if (!unused || --unused->references > 0)
        return;
    list_remove(&unused->share->lanes, &unused->in_share);
    needs_free(&unused->needs);
    free(unused);
}

void queue_free(Queue *queue) {
    for (Share *share; (share = LIST_POP(&queue->shares, Share, in_queue));)
        free(share);
}

/* `head` is NULL for a lane that has no job left. */
static void move_lane(Lane *lane, Job *head, LaneSet *set) {
    Share *share = lane->share;
    LaneSet *old = lane->set;

    share->parked_changed |= lane_is_parked(lane);
    if (old)
        tree_remove(&old->lanes, &lane->by_head);
    lane->head = head;
    lane->set = head ? set : NULL;
    if (head)
        tree_insert(&set->lanes, &lane->by_head);
    if (old && old != &share->ready && old->lanes.size == 0) {
        list_remove(&share->parked, &old->in_share);
        free(old);
    }
}

void lane_park(Lane *lane, const Resource *lacked) {
    Share *share = lane->share;
    LaneSet *set = NULL;

    LIST_FOR_EACH(LaneSet, other, &share->parked, in_share)
        set = other->lacked == lacked ? other : set;
    if (!set) {
        set = NEW(LaneSet);
        *set = (LaneSet){.lacked = lacked, .lanes.compare = compare_heads};
        list_append(&share->parked, &set->in_share);
    }
    move_lane(lane, lane->head, set);
}

void share_unpark_all(Share *share) {
    LIST_FOR_EACH(Lane, lane, &share->lanes, in_share)
        if (lane_is_parked(lane))
            move_lane(lane, lane->head, &share->ready);
}

Lane *lane_set_next(const LaneSet *set, const Lane *after) {
    return OWNER_OR_NULL(after ? tree_after(&set->lanes, &after->by_head) : tree_first(&set->lanes), Lane,
                         by_head);
}

void queue_add(Job *job) {
    Lane *lane = job->lane;

    job->state = JOB_QUEUED;
    tree_insert(&lane->jobs, &job->in_lane);
    if (!lane->head || job_compare_turns(job, lane->head) < 0)
        move_lane(lane, job, lane->set ? lane->set : &lane->share->ready);
    lane->share->queued++;
    job_pool(job)->queue.size++;
    job_pool(job)->queue.isolated += lane->isolated;
}

void queue_remove(Job *job) {
    Lane *lane = job->lane;

    tree_remove(&lane->jobs, &job->in_lane);
    if (job == lane->head)
        move_lane(lane, OWNER_OR_NULL(tree_first(&lane->jobs), Job, in_lane), lane->set);
    lane->share->queued--;
    job_pool(job)->queue.size--;
    job_pool(job)->queue.isolated -= lane->isolated;
}

Job *lane_after(const Job *job) {
    return OWNER_OR_NULL(tree_after(&job->lane->jobs, &job->in_lane), Job, in_lane);
}

/* Only the first of each priority can be it, and only so many priorities are looked at. */
Usec queue_oldest(const Queue *queue) {
    const int priorities_max = 100;
    Usec oldest = NEVER;

    LIST_FOR_EACH(Share, share, &queue->shares, in_queue)
        LIST_FOR_EACH(Lane, lane, &share->lanes, in_share) {
            const Job *job = lane_first(lane);
            for (int looks = 0; job && looks < priorities_max; looks++) {
                oldest = MIN(oldest, job->queued_at);
                job = lane_after(&(Job){.id = INT64_MAX, .lane = lane, .priority = job->priority});
            }
        }
    return oldest;
}

Job *share_least_wanted(const Share *share) {
    Job *least = NULL;

    LIST_FOR_EACH(Lane, lane, &share->lanes, in_share) {
        const Job *last = OWNER_OR_NULL(tree_last(&lane->jobs), Job, in_lane);
        if (!last)
            continue;
        Job *job = OWNER(tree_from(&lane->jobs, &(Job){.priority = last->priority}.in_lane), Job, in_lane);
        if (!least || job->priority < least->priority ||
            (job->priority == least->priority && job->id < least->id))
            least = job;
    }
    return least;
}

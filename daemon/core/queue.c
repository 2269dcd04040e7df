/* Keeps each subqueue's jobs in a tree in starting order, and each set's subqueues in a tree by their
 * heads. */
#include "core/queue.h"

#include "core/pool.h"

int job_compare_turns(const Job *a, const Job *b) {
    return a->priority != b->priority ? COMPARE(b->priority, a->priority) : COMPARE(a->id, b->id);
}

static int compare_in_subqueue(const TreeNode *a, const TreeNode *b) {
    return job_compare_turns(container_of(a, Job, in_subqueue), container_of(b, Job, in_subqueue));
}

static int compare_heads(const TreeNode *a, const TreeNode *b) {
    return job_compare_turns(container_of(a, Subqueue, by_head)->head,
                             container_of(b, Subqueue, by_head)->head);
}

static UserQueue *pool_user_queue(Pool *pool, User *user) {
    LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
        if (user_queue->user == user)
            return user_queue;

    UserQueue *user_queue = NEW(UserQueue);
    *user_queue = (UserQueue){.pool = pool, .user = user, .ready.subqueues.compare = compare_heads};
    list_append(&pool->queue.user_queues, &user_queue->in_queue);
    return user_queue;
}

Subqueue *pool_subqueue(Pool *pool, User *user, Needs needs, JobKind kind, bool isolated) {
    UserQueue *user_queue = pool_user_queue(pool, user);

    LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue)
        if (subqueue->kind == kind && subqueue->isolated == isolated &&
            needs_equal(&subqueue->needs, &needs)) {
            needs_free(&needs);
            subqueue->references++;
            return subqueue;
        }
    Subqueue *subqueue = NEW(Subqueue);
    *subqueue = (Subqueue){.user_queue = user_queue,
                           .needs = needs,
                           .kind = kind,
                           .isolated = isolated,
                           .jobs.compare = compare_in_subqueue,
                           .references = 1};
    list_append(&user_queue->subqueues, &subqueue->in_user_queue);
    return subqueue;
}

void subqueue_unref(Subqueue **subqueue) {
    Subqueue *unused = TAKE(*subqueue);

    if (!unused || --unused->references > 0)
        return;
    list_remove(&unused->user_queue->subqueues, &unused->in_user_queue);
    needs_free(&unused->needs);
    free(unused);
}

void queue_free(Queue *queue) {
    for (UserQueue *user_queue; (user_queue = LIST_POP(&queue->user_queues, UserQueue, in_queue));)
        free(user_queue);
}

/* `head` is NULL for a subqueue that has no job left. */
static void move_subqueue(Subqueue *subqueue, Job *head, SubqueueSet *set) {
    UserQueue *user_queue = subqueue->user_queue;
    SubqueueSet *old = subqueue->set;

    user_queue->parked_changed |= subqueue_is_parked(subqueue);
    if (old)
        tree_remove(&old->subqueues, &subqueue->by_head);
    subqueue->head = head;
    subqueue->set = head ? set : NULL;
    if (head)
        tree_insert(&set->subqueues, &subqueue->by_head);
    if (old && old != &user_queue->ready && old->subqueues.size == 0) {
        list_remove(&user_queue->parked, &old->in_user_queue);
        free(old);
    }
}

void subqueue_park(Subqueue *subqueue, const Resource *lacked) {
    UserQueue *user_queue = subqueue->user_queue;
    SubqueueSet *set = NULL;

    LIST_FOR_EACH(SubqueueSet, other, &user_queue->parked, in_user_queue)
        set = other->lacked == lacked ? other : set;
    if (!set) {
        set = NEW(SubqueueSet);
        *set = (SubqueueSet){.lacked = lacked, .subqueues.compare = compare_heads};
        list_append(&user_queue->parked, &set->in_user_queue);
    }
    move_subqueue(subqueue, subqueue->head, set);
}

void user_queue_unpark_all(UserQueue *user_queue) {
    LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue)
        if (subqueue_is_parked(subqueue))
            move_subqueue(subqueue, subqueue->head, &user_queue->ready);
}

Subqueue *subqueue_set_next(const SubqueueSet *set, const Subqueue *after) {
    return container_of_or_null(after ? tree_after(&set->subqueues, &after->by_head)
                                      : tree_first(&set->subqueues),
                                Subqueue, by_head);
}

void queue_add(Job *job) {
    Subqueue *subqueue = job->subqueue;

    job->location = IN_QUEUE;
    tree_insert(&subqueue->jobs, &job->in_subqueue);
    if (!subqueue->head || job_compare_turns(job, subqueue->head) < 0)
        move_subqueue(subqueue, job, subqueue->set ? subqueue->set : &subqueue->user_queue->ready);
    subqueue->user_queue->queued++;
    job_pool(job)->queue.size++;
}

void queue_remove(Job *job) {
    Subqueue *subqueue = job->subqueue;

    tree_remove(&subqueue->jobs, &job->in_subqueue);
    if (job == subqueue->head)
        move_subqueue(subqueue, container_of_or_null(tree_first(&subqueue->jobs), Job, in_subqueue),
                      subqueue->set);
    subqueue->user_queue->queued--;
    job_pool(job)->queue.size--;
}

Job *subqueue_after(const Job *job) {
    return container_of_or_null(tree_after(&job->subqueue->jobs, &job->in_subqueue), Job, in_subqueue);
}

/* Only the first job of each priority is looked at, as the oldest of that priority. The number of
 * priorities is limited to bound the cost. */
Usec queue_oldest(const Queue *queue) {
    const int priorities_max = 100;
    Usec oldest = NEVER;

    LIST_FOR_EACH(UserQueue, user_queue, &queue->user_queues, in_queue)
        LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue) {
            const Job *job = subqueue_first(subqueue);
            for (int looks = 0; job && looks < priorities_max; looks++) {
                oldest = MIN(oldest, job->queued_at);
                job =
                    subqueue_after(&(Job){.id = INT64_MAX, .subqueue = subqueue, .priority = job->priority});
            }
        }
    return oldest;
}

Job *user_queue_least_wanted(const UserQueue *user_queue) {
    Job *least = NULL;

    LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue) {
        const Job *last = container_of_or_null(tree_last(&subqueue->jobs), Job, in_subqueue);
        if (!last)
            continue;
        Job *job = container_of(tree_from(&subqueue->jobs, &(Job){.priority = last->priority}.in_subqueue),
                                Job, in_subqueue);
        if (!least || job->priority < least->priority ||
            (job->priority == least->priority && job->id < least->id))
            least = job;
    }
    return least;
}

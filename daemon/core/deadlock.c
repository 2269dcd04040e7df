/* Starts with all blocked parents as waiters, and removes each one that can end until no more can be
 * removed. */
#include "core/deadlock.h"

#include <inttypes.h>

#include "core/concurrency.h"
#include "core/reach.h"

constexpr int LINKS_SHOWN_MAX = 12;

/* A waiting job that has not yet been shown able to end, and the first thing that is in its way. */
typedef struct Waiter {
    TreeNode by_id;
    JobId id;
    const Attempt *attempt;
    bool cleared, described;

    JobId awaited;            /* 0 for a job that has not been submitted yet */
    struct Waiter *blocker;   /* NULL if the awaited job lacks a worker */
    const Resource *resource; /* that `blocker` holds; NULL if `blocker` is the awaited job */
} Waiter;

typedef struct Analysis {
    Scheduler *scheduler;
    Tree waiters;
    int64_t slots_held, workers_held;
    bool some_prefetch;
} Analysis;

static int compare_waiters(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, Waiter, by_id)->id, container_of(b, Waiter, by_id)->id);
}

static Waiter *waiter_from(const Analysis *analysis, JobId id) {
    return container_of_or_null(tree_from(&analysis->waiters, &(Waiter){.id = id}.by_id), Waiter, by_id);
}

/* A worker and its slots count once, however many of its jobs wait. */
static void count_held_slots(Analysis *analysis, const Waiter *waiter, int sign) {
    Worker *worker = waiter->attempt->worker;

    worker->waiters += sign;
    if (worker->waiters != (sign > 0))
        return;
    analysis->workers_held += sign;
    LIST_FOR_EACH(Grant, grant, &waiter->attempt->worker->grants, node) {
        grant->resource->held_by_waiters += sign * grant->count;
        grant->resource->held_by_waiting_handlers += grant->user ? 0 : sign * grant->count;
        analysis->slots_held += sign * grant->count;
    }
}

static bool awaits_waiter(const Analysis *analysis, Waiter *waiter, const IdSet *jobs) {
    for (JobId id = idset_from(jobs, 1); id;) {
        Waiter *other = waiter_from(analysis, id);
        if (!other)
            return false;
        /* Of many jobs in one handler, it is not known which one waits. */
        const Worker *worker = other->attempt->worker;
        if (idset_contains(jobs, other->id) && (worker->capacity == 1 || worker->attempts.size == 1)) {
            waiter->awaited = other->id;
            waiter->blocker = other;
            return true;
        }
        id = idset_from(jobs, other->id + idset_contains(jobs, other->id));
    }
    return false;
}

static bool has_prefetched(const Worker *worker) {
    return worker->kind == KIND_PAYLOAD && worker->attempts.size > worker->capacity;
}

/* Whether another could take its place if it died, which may not be so after a reload. */
static bool is_replaceable(const Worker *worker) {
    const Needs *needs = &worker->pool->worker_needs;

    for (size_t i = 0; i < needs->count; i++) {
        const Need *need = &needs->items[i];
        if (grants_count(&worker->grants, need->resource) < need->count ||
            need->resource->taken > need->resource->size)
            return false;
    }
    return true;
}

/* Whether some handler could run another job if none of its waiters ended. */
static bool has_room_beside_waiters(const Pool *pool) {
    if (pool->blocked_parents > 0)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            if (worker_could_take_child(worker) && is_replaceable(worker) &&
                worker->waiters < (int64_t)worker->capacity)
                return true;
    return false;
}

/* A prefetched job cannot start before its handler has finished the current job, which may be a waiter. */
static bool awaits_job_behind_waiter(const Analysis *analysis, Waiter *waiter, const IdSet *jobs) {
    LIST_FOR_EACH(Attempt, parent, &analysis->scheduler->blocked_parents, in_blocked_parents) {
        Waiter *other = has_prefetched(parent->worker) ? waiter_from(analysis, parent->job->id) : nullptr;
        if (other && other->attempt == parent)
            LIST_FOR_EACH(Attempt, behind, &parent->worker->attempts, in_worker)
                if (idset_contains(jobs, behind->job->id)) {
                    waiter->awaited = behind->job->id;
                    waiter->blocker = other;
                    return true;
                }
    }
    return false;
}

static Waiter *holder_of(const Analysis *analysis, Waiter *first_choice, const Resource *resource) {
    Waiter *holder = first_choice;

    for (JobId from = 1; holder && grants_count(&holder->attempt->worker->grants, resource) == 0;) {
        holder = waiter_from(analysis, from);
        from = holder ? holder->id + 1 : 0;
    }
    return holder;
}

static bool no_worker_is_left(const Analysis *analysis) {
    const Scheduler *scheduler = analysis->scheduler;

    return analysis->workers_held + scheduler->workers_leaked >= scheduler->max_total_workers;
}

/* The slots of a resource that a job of this subqueue could get if no waiter ended. Handlers within
 * min_workers never give up their slots either. Those of the job's own pool are not subtracted, because
 * they can run the job themselves. */
static int64_t left_of(const Scheduler *scheduler, const Resource *resource, const Subqueue *subqueue) {
    const Pool *pool = subqueue->user_queue->pool;
    int64_t kept =
        resource_kept(scheduler, resource) - pool_bounds(pool).min * needs_of(&pool->worker_needs, resource);

    return resource->size - resource->held_by_waiters - MAX(kept - resource->held_by_waiting_handlers, 0);
}

static bool cannot_start(const Analysis *analysis, Waiter *waiter, const Subqueue *subqueue, JobId id) {
    const Scheduler *scheduler = analysis->scheduler;

    waiter->awaited = id;
    if (has_room_beside_waiters(subqueue->user_queue->pool))
        return false;
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler) {
        int64_t need = subqueue_full_need(subqueue, resource);
        if (need > 0 && resource->held_by_waiters > 0 && need > left_of(scheduler, resource, subqueue)) {
            waiter->resource = resource;
            waiter->blocker = holder_of(analysis, waiter, resource);
            return true;
        }
    }
    return no_worker_is_left(analysis);
}

/* A lower bound on the workers that a queued job of this pool can get. Such a job cannot take any from the
 * min_workers of another pool. */
static int64_t spare_workers(const Analysis *analysis, const Pool *pool) {
    const Scheduler *scheduler = analysis->scheduler;
    int64_t spare = scheduler->max_total_workers - scheduler->workers_leaked - analysis->workers_held;

    LIST_FOR_EACH(Pool, other, &scheduler->pools, in_scheduler)
        spare -= other == pool ? 0 : pool_bounds(other).min;
    return spare;
}

/* Whether a job that is queued ahead will start, and so make room, whatever the waiters do. */
static bool room_will_come(const Analysis *analysis, const Wait *wait) {
    const UserQueue *user_queue = wait->room_in->user_queue;
    const Pool *pool = user_queue->pool;
    bool has_limits = pool->limits.group_limit != UNLIMITED || user_queue->map_queues.size > 0;

    if (!wait->only_for_room || user_queue->admissions.size > 1 ||
        pool->job_needs.count + pool->worker_needs.count > 0 || pool->blocked_parents >= pool_places(pool) ||
        spare_workers(analysis, pool) <= 0)
        return false;
    LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue) {
        int64_t sure = has_limits ? (int64_t)subqueue->jobs.size : subqueue->size;
        if (subqueue->needs.count == 0 && user_queue->queued - sure < pool_capacity(pool))
            return true;
    }
    return false;
}

static bool some_subqueue_cannot_start(const Analysis *analysis, Waiter *waiter, Wait *wait) {
    if (analysis->slots_held == 0)
        return no_worker_is_left(analysis);
    ARRAY_FOR_EACH(subqueue, wait_subqueues(analysis->scheduler, wait))
        if (cannot_start(analysis, &(Waiter){.attempt = waiter->attempt}, *subqueue, 0))
            return true;
    return false;
}

static bool is_held_up(const Analysis *analysis, Waiter *waiter, Wait *wait) {
    waiter->blocker = nullptr;
    waiter->resource = nullptr;
    if (wait->room_in)
        return cannot_start(analysis, waiter, wait->room_in, 0) && !room_will_come(analysis, wait);
    if (awaits_waiter(analysis, waiter, wait_reach(wait)) ||
        (analysis->some_prefetch && awaits_job_behind_waiter(analysis, waiter, wait_reach(wait))))
        return true;
    if (!some_subqueue_cannot_start(analysis, waiter, wait))
        return false;

    /* A running job is checked too, because it may be retried. If waiters hold no resources, the answer is
     * the same for every job, so the first is enough. */
    for (const Job *job = wait_next_job(analysis->scheduler, wait, nullptr); job;
         job = wait_next_job(analysis->scheduler, wait, job)) {
        if (cannot_start(analysis, waiter, job->subqueue, job->id))
            return true;
        if (wait_is_for_one_subqueue(analysis->scheduler, wait) || analysis->slots_held == 0)
            break;
    }
    return false;
}

static bool try_to_clear(Analysis *analysis, Waiter *waiter) {
    /* A waiter that is being stopped will end, no matter what it waits for. */
    if (waiter->attempt->stage == ATTEMPT_RUNNING)
        LIST_FOR_EACH(Wait, wait, &waiter->attempt->waits, in_parent)
            if (is_held_up(analysis, waiter, wait))
                return false;
    waiter->cleared = true;
    tree_remove(&analysis->waiters, &waiter->by_id);
    count_held_slots(analysis, waiter, -1);
    return true;
}

static void describe_link(Buffer *text, const Scheduler *scheduler, const Waiter *waiter) {
    if (waiter->awaited == waiter->id)
        buffer_add_text(text, "waits for itself");
    else if (waiter->awaited)
        buffer_printf(text, "waits for job %" PRId64, waiter->awaited);
    else
        buffer_add_text(text, "waits for a new job");

    if (!waiter->blocker)
        buffer_printf(
            text, ", which needs a worker, but all %" PRId64 " that max_total_workers allows are waiting%s",
            scheduler->max_total_workers, scheduler->workers_leaked > 0 ? " or leaked" : "");
    else if (waiter->resource)
        buffer_printf(text, ", which needs %s, which is held by job %" PRId64, waiter->resource->name,
                      waiter->blocker->id);
    else if (waiter->blocker->id != waiter->awaited)
        buffer_printf(text, ", which is prefetched by the handler of job %" PRId64, waiter->blocker->id);
}

static char *describe_chain(const Scheduler *scheduler, Waiter *waiter) {
    Buffer text = {};

    buffer_printf(&text, "job %" PRId64, waiter->id);
    for (int links = 0; waiter && !waiter->described; links++, waiter = waiter->blocker) {
        waiter->described = true;
        if (links < LINKS_SHOWN_MAX || !waiter->blocker || waiter->blocker->described) {
            buffer_add_text(&text, links == 0                ? " "
                                   : links > LINKS_SHOWN_MAX ? ", and so on to one that "
                                                             : ", which ");
            describe_link(&text, scheduler, waiter);
        }
    }
    return buffer_release(&text);
}

/* Leaves only the stuck waiters in `analysis->waiters`. Returns the array of all, for the caller to free. */
static Waiter *analyse(Analysis *analysis) {
    const Scheduler *scheduler = analysis->scheduler;
    Waiter *all = xreallocarray(nullptr, scheduler->blocked_parents.size, sizeof(Waiter));
    size_t count = 0;

    analysis->waiters.compare = compare_waiters;
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
        resource->held_by_waiters = resource->held_by_waiting_handlers = 0;
    LIST_FOR_EACH(Attempt, attempt, &scheduler->blocked_parents, in_blocked_parents)
        attempt->worker->waiters = 0;
    LIST_FOR_EACH(Attempt, attempt, &scheduler->blocked_parents, in_blocked_parents) {
        all[count] = (Waiter){.id = attempt->job->id, .attempt = attempt};
        tree_insert(&analysis->waiters, &all[count].by_id);
        count_held_slots(analysis, &all[count++], 1);
        analysis->some_prefetch |= has_prefetched(attempt->worker);
    }
    /* The newest first, so that a chain of nested jobs unwinds in one pass. */
    for (bool progress = true; progress;) {
        progress = false;
        for (size_t i = count; i-- > 0;)
            progress |= !all[i].cleared && try_to_clear(analysis, &all[i]);
    }
    return all;
}

char *deadlock_explain(Scheduler *scheduler, JobId parent) {
    Analysis analysis = {scheduler};
    Waiter *all = analyse(&analysis), *stuck = waiter_from(&analysis, parent);
    char *text = stuck && stuck->id == parent ? describe_chain(scheduler, stuck) : nullptr;

    free(all);
    return text;
}

IdSet deadlock_find_all(Scheduler *scheduler) {
    Analysis analysis = {scheduler};
    Waiter *all = analyse(&analysis);
    IdSet stuck = {};

    for (const Waiter *waiter = waiter_from(&analysis, 1); waiter;
         waiter = waiter_from(&analysis, waiter->id + 1))
        idset_add(&stuck, waiter->id);
    free(all);
    return stuck;
}

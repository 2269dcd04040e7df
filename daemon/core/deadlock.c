#include "core/deadlock.h"

#include <inttypes.h>

enum {
    LINKS_SHOWN_MAX = 12
};

/* A waiting job that has not yet been shown able to end, and the first thing that is in its way. */
typedef struct Suspect {
    TreeNode by_id;
    JobId id;
    const Attempt *attempt;
    bool cleared, told;

    JobId awaited;            /* 0 for a job that has not been submitted yet */
    struct Suspect *blocker;  /* NULL if it is the want of a worker */
    const Resource *resource; /* that `blocker` holds; NULL if `blocker` is the awaited job */
} Suspect;

typedef struct Inquiry {
    Scheduler *scheduler;
    Tree suspects;
    int64_t slots_pinned;
    bool some_ahead;
} Inquiry;

static int compare_suspects(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, Suspect, by_id)->id, container_of(b, Suspect, by_id)->id);
}

static Suspect *suspect_from(const Inquiry *inquiry, JobId id) {
    return container_of_or_null(tree_from(&inquiry->suspects, &(Suspect){.id = id}.by_id), Suspect, by_id);
}

static void pin(Inquiry *inquiry, const Suspect *suspect, int sign) {
    LIST_FOR_EACH(Grant, grant, &suspect->attempt->worker->grants, node) {
        grant->resource->pinned += sign * grant->count;
        grant->resource->pinned_by_handlers += grant->user ? 0 : sign * grant->count;
        inquiry->slots_pinned += sign * grant->count;
    }
}

static bool awaits_suspect(const Inquiry *inquiry, Suspect *suspect, const IdSet *jobs) {
    for (JobId id = idset_from(jobs, 1); id;) {
        Suspect *other = suspect_from(inquiry, id);
        if (!other)
            return false;
        if (idset_contains(jobs, other->id)) {
            suspect->awaited = other->id;
            suspect->blocker = other;
            return true;
        }
        id = idset_from(jobs, other->id);
    }
    return false;
}

/* A job that is written ahead cannot start before the one that its handler is at. */
static bool awaits_job_behind_suspect(const Inquiry *inquiry, Suspect *suspect, const IdSet *jobs) {
    LIST_FOR_EACH(Attempt, parent, &inquiry->scheduler->blocked_parents, in_blocked_parents) {
        Suspect *other = parent->worker->attempts.size > 1 ? suspect_from(inquiry, parent->job->id) : NULL;
        if (other && other->attempt == parent)
            LIST_FOR_EACH(Attempt, behind, &parent->worker->attempts, in_worker)
                if (idset_contains(jobs, behind->job->id)) {
                    suspect->awaited = behind->job->id;
                    suspect->blocker = other;
                    return true;
                }
    }
    return false;
}

static Suspect *holder_of(const Inquiry *inquiry, Suspect *first_choice, const Resource *resource) {
    Suspect *holder = first_choice;

    for (JobId from = 1; holder && grants_count(&holder->attempt->worker->grants, resource) == 0;) {
        holder = suspect_from(inquiry, from);
        from = holder ? holder->id + 1 : 0;
    }
    return holder;
}

static bool no_worker_is_left(const Inquiry *inquiry) {
    const Scheduler *scheduler = inquiry->scheduler;

    return (int64_t)inquiry->suspects.size + scheduler->workers_leaked >= scheduler->max_total_workers;
}

/* Handlers within min_workers keep their slots too, though they may take a payload themselves. */
static int64_t left_of(const Scheduler *scheduler, const Resource *resource, const Subqueue *subqueue) {
    const Pool *pool = subqueue->user_queue->pool;
    int64_t kept = resource_kept(scheduler, resource) -
                   (subqueue->payloads ? pool_bounds(pool).min * needs_of(&pool->needs, resource) : 0);

    return resource->size - resource->pinned - MAX(kept - resource->pinned_by_handlers, 0);
}

static bool cannot_start(const Inquiry *inquiry, Suspect *suspect, const Subqueue *subqueue, JobId id) {
    const Scheduler *scheduler = inquiry->scheduler;

    suspect->awaited = id;
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler) {
        int64_t need = subqueue_need(subqueue, resource);
        if (need > 0 && resource->pinned > 0 && need > left_of(scheduler, resource, subqueue)) {
            suspect->resource = resource;
            suspect->blocker = holder_of(inquiry, suspect, resource);
            return true;
        }
    }
    return no_worker_is_left(inquiry);
}

/* At least this many can be had for a queued job, which takes none from the minimum of another pool. */
static int64_t spare_workers(const Inquiry *inquiry, const Pool *pool) {
    const Scheduler *scheduler = inquiry->scheduler;
    int64_t spare =
        scheduler->max_total_workers - scheduler->workers_leaked - (int64_t)inquiry->suspects.size;

    LIST_FOR_EACH(Pool, other, &scheduler->pools, in_scheduler)
        spare -= other == pool ? 0 : pool_bounds(other).min;
    return spare;
}

/* Whether a job that is queued ahead will start, and so make room, whatever the suspects do. */
static bool room_will_come(const Inquiry *inquiry, const Wait *wait) {
    const UserQueue *user_queue = wait->room_in->user_queue;
    const Pool *pool = user_queue->pool;

    if (!wait->only_for_room || user_queue->admissions.size > 1 || pool->needs.count > 0 ||
        pool->blocked_parents >= pool_bounds(pool).max || spare_workers(inquiry, pool) <= 0)
        return false;
    LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue)
        if (subqueue->needs.count == 0 &&
            user_queue->queued - (int64_t)subqueue->jobs.size < pool_capacity(pool))
            return true;
    return false;
}

static bool some_subqueue_cannot_start(const Inquiry *inquiry, Suspect *suspect, Wait *wait) {
    if (inquiry->slots_pinned == 0)
        return no_worker_is_left(inquiry);
    ARRAY_FOR_EACH(subqueue, wait_subqueues(inquiry->scheduler, wait))
        if (cannot_start(inquiry, &(Suspect){.attempt = suspect->attempt}, *subqueue, 0))
            return true;
    return false;
}

static bool is_held_up(const Inquiry *inquiry, Suspect *suspect, Wait *wait) {
    suspect->blocker = NULL;
    suspect->resource = NULL;
    if (wait->room_in)
        return cannot_start(inquiry, suspect, wait->room_in, 0) && !room_will_come(inquiry, wait);
    if (awaits_suspect(inquiry, suspect, wait_reach(wait)) ||
        (inquiry->some_ahead && awaits_job_behind_suspect(inquiry, suspect, wait_reach(wait))))
        return true;
    if (!some_subqueue_cannot_start(inquiry, suspect, wait))
        return false;

    /* A running job counts too, as it may be retried. Unless suspects hold resources, all jobs are alike. */
    for (const Job *job = wait_next_job(inquiry->scheduler, wait, NULL); job;
         job = wait_next_job(inquiry->scheduler, wait, job)) {
        if (cannot_start(inquiry, suspect, job->subqueue, job->id))
            return true;
        if (wait_is_for_one_subqueue(wait) || inquiry->slots_pinned == 0)
            break;
    }
    return false;
}

static bool try_to_clear(Inquiry *inquiry, Suspect *suspect) {
    /* One that is being stopped ends whatever it waits for. */
    if (suspect->attempt->stage == ATTEMPT_RUNNING)
        LIST_FOR_EACH(Wait, wait, &suspect->attempt->waits, in_parent)
            if (is_held_up(inquiry, suspect, wait))
                return false;
    suspect->cleared = true;
    tree_remove(&inquiry->suspects, &suspect->by_id);
    pin(inquiry, suspect, -1);
    return true;
}

static void tell_link(Buffer *story, const Scheduler *scheduler, const Suspect *suspect) {
    if (suspect->awaited == suspect->id)
        buffer_add_text(story, "waits for itself");
    else if (suspect->awaited)
        buffer_printf(story, "waits for job %" PRId64, suspect->awaited);
    else
        buffer_add_text(story, "waits for a new job");

    if (!suspect->blocker)
        buffer_printf(
            story, ", which needs a worker, but all %" PRId64 " that max_total_workers allows are waiting%s",
            scheduler->max_total_workers, scheduler->workers_leaked > 0 ? " or leaked" : "");
    else if (suspect->resource)
        buffer_printf(story, ", which needs %s, which is held by job %" PRId64, suspect->resource->name,
                      suspect->blocker->id);
    else if (suspect->blocker->id != suspect->awaited)
        buffer_printf(story, ", which is written ahead to the handler of job %" PRId64, suspect->blocker->id);
}

static char *tell(const Scheduler *scheduler, Suspect *suspect) {
    Buffer story = {0};

    buffer_printf(&story, "job %" PRId64, suspect->id);
    for (int links = 0; suspect && !suspect->told; links++, suspect = suspect->blocker) {
        suspect->told = true;
        if (links < LINKS_SHOWN_MAX || !suspect->blocker || suspect->blocker->told) {
            buffer_add_text(&story, links == 0                ? " "
                                    : links > LINKS_SHOWN_MAX ? ", and so on to one that "
                                                              : ", which ");
            tell_link(&story, scheduler, suspect);
        }
    }
    return buffer_release(&story);
}

/* Leaves the suspects that are stuck. Returns their memory, for the caller to free. */
static Suspect *inquire(Inquiry *inquiry) {
    const Scheduler *scheduler = inquiry->scheduler;
    Suspect *all = xreallocarray(NULL, scheduler->blocked_parents.size, sizeof(Suspect));
    size_t count = 0;

    inquiry->suspects.compare = compare_suspects;
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
        resource->pinned = resource->pinned_by_handlers = 0;
    LIST_FOR_EACH(Attempt, attempt, &scheduler->blocked_parents, in_blocked_parents) {
        all[count] = (Suspect){.id = attempt->job->id, .attempt = attempt};
        tree_insert(&inquiry->suspects, &all[count].by_id);
        pin(inquiry, &all[count++], 1);
        inquiry->some_ahead |= attempt->worker->attempts.size > 1;
    }
    /* The newest first, so that a chain of nested jobs unwinds in one pass. */
    for (bool progress = true; progress;) {
        progress = false;
        for (size_t i = count; i-- > 0;)
            progress |= !all[i].cleared && try_to_clear(inquiry, &all[i]);
    }
    return all;
}

char *deadlock_explain(Scheduler *scheduler, JobId parent) {
    Inquiry inquiry = {scheduler};
    Suspect *all = inquire(&inquiry), *stuck = suspect_from(&inquiry, parent);
    char *story = stuck && stuck->id == parent ? tell(scheduler, stuck) : NULL;

    free(all);
    return story;
}

IdSet deadlock_find_all(Scheduler *scheduler) {
    Inquiry inquiry = {scheduler};
    Suspect *all = inquire(&inquiry);
    IdSet stuck = {0};

    for (const Suspect *suspect = suspect_from(&inquiry, 1); suspect;
         suspect = suspect_from(&inquiry, suspect->id + 1))
        idset_add(&stuck, suspect->id);
    free(all);
    return stuck;
}

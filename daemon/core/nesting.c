/* Keeps the list of blocked parents and the links to their children. core/children.c chooses the children. */
#include "core/nesting.h"

#include <inttypes.h>

#include "core/concurrency.h"
#include "core/deadlock.h"
#include "core/reach.h"
#include "core/visible.h"

/* How long a child's extra worker is kept, so that a stream of nested jobs reuses the same threads. */
constexpr Usec SURPLUS_KEPT = SECOND;

Attempt *nesting_parent(const Scheduler *scheduler, JobId waiter, const IdSet *awaited) {
    if (waiter < 0)
        return handler_likely_caller(scheduler, waiter, awaited);

    const Job *job = waiter ? scheduler_find_job(scheduler, waiter) : nullptr;
    return job && job_visible_state(job) == JOB_RUNNING ? job->attempt : nullptr;
}

/* Each child that waits in turn adds a worker, so one user's chain of them could use up max_total_workers.
 * Returns why the wait is refused, or NULL. */
static char *check_depth(const Scheduler *scheduler, const Attempt *parent) {
    const User *user = job_user(parent->job);
    int64_t nested = 0, allowed = MAX(scheduler->max_total_workers / 4, 2);

    if (!parent->parent || scheduler->users.size < 2)
        return nullptr;
    LIST_FOR_EACH(Attempt, other, &scheduler->blocked_parents, in_blocked_parents)
        nested += other->parent && job_user(other->job) == user;
    return nested <= allowed
               ? nullptr
               : xasprintf("%" PRId64
                           " of your nested jobs already wait, which is one user's part of max_total_workers",
                           allowed);
}

static Attempt *block_parent(Scheduler *scheduler, Wait *wait) {
    Attempt *parent = wait->parent ? wait->parent : nesting_parent(scheduler, wait->waiter, wait->jobs);

    if (!parent)
        return nullptr;
    if (parent->waits.size == 0) {
        list_append(&scheduler->blocked_parents, &parent->in_blocked_parents);
        parent->worker->blocked_parents++;
        parent->worker->pool->blocked_parents++;
    }
    if (!wait->parent)
        list_append(&parent->waits, &wait->in_parent);
    wait->parent = parent;
    wait_find_reach(scheduler, wait);
    return parent;
}

char *nesting_begin(Scheduler *scheduler, Wait *wait) {
    const Attempt *parent = block_parent(scheduler, wait);

    if (!parent)
        return nullptr;

    char *deadlock = deadlock_explain(scheduler, parent->job->id);
    return deadlock ? deadlock : check_depth(scheduler, parent);
}

void nesting_end(Scheduler *scheduler, Wait *wait) {
    Attempt *parent = TAKE(wait->parent);

    if (!parent)
        return;
    wait_forget_jobs(wait);
    list_remove(&parent->waits, &wait->in_parent);
    parent->waited_at = scheduler->now;
    if (parent->waits.size == 0) {
        list_remove(&scheduler->blocked_parents, &parent->in_blocked_parents);
        parent->worker->blocked_parents--;
        parent->worker->pool->blocked_parents--;
    }
}

void nesting_adopt(Attempt *parent, Attempt *child) {
    parent->child = child;
    child->parent = parent;
    child->worker->pool->children++;
}

void nesting_detach(Scheduler *scheduler, Attempt *child) {
    Pool *pool = child->worker->pool;

    TAKE(child->parent)->child = nullptr;
    pool->children--;
    pool->keep_surplus_until = scheduler->now + SURPLUS_KEPT;
}

void nesting_forget(Scheduler *scheduler, Attempt *attempt, const Attempt *next_attempt) {
    LIST_FOR_EACH(Wait, wait, &attempt->waits, in_parent) {
        nesting_end(scheduler, wait);
        if (next_attempt)
            wait->waiter = next_attempt->job->id;
        if (next_attempt || wait->waiter < 0)
            block_parent(scheduler, wait);
    }
    if (attempt->parent)
        nesting_detach(scheduler, attempt);
    if (attempt->child)
        nesting_detach(scheduler, attempt->child);
}

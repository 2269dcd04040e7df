/* Checks the scheduler's invariants, by working its state out again from the jobs and the workers. */
#include "invariants.h"

#include "testing.h"

static void check_no_job_is_lost(const World *world) {
    const Scheduler *scheduler = &world->scheduler;
    int64_t queued = 0, running = 0;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            running += (int64_t)worker->attempts.size;
        LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
            LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue)
                queued += (int64_t)subqueue->jobs.size;
    }
    LIST_FOR_EACH(Gate, gate, &scheduler->gates, in_scheduler)
        queued += gate->jobs.size;
    assert_int_equal(queued + running + world->finished + world->ended_unstarted.size, scheduler->last_id);
}

/* A pool may be over its bound only by children, and by jobs that began before the bound was lowered. */
static void check_bounds(const Pool *pool, const Census *before, Census *census) {
    int64_t places = 0, at_work = 0;
    bool took_a_place = false, started = false;

    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
        LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker) {
            if (attempt->stage == ATTEMPT_PREFETCHED) {
                assert_true(idset_contains(&before->running, attempt->job->id) || !pool->paused);
                idset_add(&census->running, attempt->job->id);
                continue;
            }
            bool is_new = !idset_contains(&before->running, attempt->job->id);
            idset_add(&census->running, attempt->job->id);
            if (attempt->parent)
                idset_add(&census->children, attempt->job->id);
            places += !attempt->parent && !idset_contains(&before->children, attempt->job->id);
            at_work +=
                attempt->waits.size == 0 && !idset_contains(&before->blocked_parents, attempt->job->id);
            if (attempt->waits.size > 0)
                idset_add(&census->blocked_parents, attempt->job->id);
            started |= is_new;
            took_a_place |= is_new && !attempt->parent;
            assert_false(is_new && pool->paused);
            assert_true(!attempt->parent || attempt->parent->child == attempt);
        }
    assert_true(!took_a_place || places <= pool_bounds(pool).max);

    /* One more, since a submitter whose job was let into its place goes on at once. */
    assert_true(!started || at_work <= MAX(pool_bounds(pool).max, 1) + 1);
}

static int64_t check_resource(const Scheduler *scheduler, const Resource *resource, const IdSet *ran_before) {
    uint64_t names = 0; /* slots are named with one letter */
    int64_t held = 0;
    bool newly_given = false;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            LIST_FOR_EACH(Grant, grant, &worker->grants, node) {
                const Attempt *attempt = LIST_FIRST(&worker->attempts, Attempt, in_worker);
                if (grant->resource != resource)
                    continue;
                assert_true(attempt || worker->kind == KIND_PAYLOAD || worker->phase == WORKER_LEAKED);
                held += grant->count;
                newly_given |=
                    attempt && worker->kind == KIND_COMMAND && !idset_contains(ran_before, attempt->job->id);
                FOR_EACH_WORD(name, &grant->names) {
                    assert_false(names >> (name[0] & 63) & 1);
                    names |= UINT64_C(1) << (name[0] & 63);
                }
            }
    assert_true(!newly_given || held <= resource->size);
    return held;
}

static bool is_contested(const Scheduler *scheduler, const Subqueue *subqueue, const Resource *resource) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
            LIST_FOR_EACH(Subqueue, other, &user_queue->subqueues, in_user_queue)
                if (subqueue_need(other, resource) > 0 &&
                    (other != subqueue || scheduler->blocked_parents.size + user_queue->admissions.size > 0))
                    return true;
    return false;
}

static bool waits_for_a_resource(const Scheduler *scheduler, const Subqueue *subqueue) {
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler) {
        int64_t need = subqueue_need(subqueue, resource);
        if (need > 0 &&
            (need > resource->size - resource->taken || is_contested(scheduler, subqueue, resource)))
            return true;
    }
    return false;
}

static void check_no_job_waits_in_vain(const Scheduler *scheduler, const Pool *pool) {
    bool may_grow = scheduler->worker_count < scheduler->max_total_workers &&
                    pool->grow_after <= scheduler->now && !pool->defers && !pool->failing;

    if (pool->paused || scheduler->stopping || pool_places_taken(pool) >= pool_bounds(pool).max ||
        (pool->idle.size == 0 && !may_grow) || scheduler_is_over_cap(scheduler))
        return;
    LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
        LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue)
            assert_true(subqueue->jobs.size == 0 || !subqueue_suits_pool(subqueue) ||
                        waits_for_a_resource(scheduler, subqueue) ||
                        job_is_being_cancelled(scheduler, subqueue->head) ||
                        subqueue_waits_for_isolation(scheduler, subqueue));
}

/* A job starts meanwhile only if a handler may need it, no command is stopped for it, and it does not wait
 * for handlers for ever. */
static void check_restart(const Scheduler *scheduler, const Census *before) {
    bool may_be_needed = false;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        FOR_EACH_ATTEMPT(attempt, pool)
            may_be_needed |=
                pool->limits.kind == KIND_PAYLOAD && idset_contains(&before->running, attempt->job->id);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        FOR_EACH_ATTEMPT(attempt, pool) {
            assert_true((attempt->parent && may_be_needed) ||
                        idset_contains(&before->running, attempt->job->id));
            assert_true(attempt_is_redelivered(attempt) || attempt->stop_reason != STOP_SHUTDOWN);
        }
    assert_true(scheduler_has_drained(scheduler) || scheduler->now - 2 * MINUTE < scheduler->stop_deadline);
}

void census_free(Census *census) {
    idset_free(&census->running);
    idset_free(&census->children);
    idset_free(&census->blocked_parents);
}

void check_invariants(const World *world, Census *census) {
    const Scheduler *scheduler = &world->scheduler;
    CLEANUP(census_free) Census before = TAKE(*census);

    check_no_job_is_lost(world);
    if (scheduler->leaves_commands)
        check_restart(scheduler, &before);
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
        assert_int_equal(check_resource(scheduler, resource, &before.running), resource->taken);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        check_bounds(pool, &before, census);
        check_no_job_waits_in_vain(scheduler, pool);
    }
}

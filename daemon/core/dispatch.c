#include "core/dispatch.h"

#include "core/lend.h"

typedef struct Turn {
    Job *job;
} Turn;

static bool is_open(const Scheduler *scheduler, const Pool *pool) {
    return !pool->paused && pool_bounds_now(scheduler, pool).max > 0;
}

static bool has_free_place(const Scheduler *scheduler, const Pool *pool) {
    return !pool->paused && pool_places_taken(pool) < pool_bounds_now(scheduler, pool).max;
}

bool dispatch_would_start(const Scheduler *scheduler, const Lane *lane) {
    const Pool *pool = lane->share->pool;

    /* At the cap, a spare worker is left idle for an earlier turn's sake, and then makes room. */
    bool gives_way =
        scheduler->guest_starved || (scheduler->job_starved && pool->size > pool_bounds(pool).min);

    return has_free_place(scheduler, pool) && !gives_way && !lane_lacks(scheduler, lane, SUPPLY_UNCLAIMED) &&
           pool_can_supply_worker(scheduler, pool);
}

static int compare_turns(const void *a, const void *b) {
    return job_compare_turns(((const Turn *)a)->job, ((const Turn *)b)->job);
}

/* A head keeps its claim while its pool is full of jobs that passed it. Otherwise the resource and the
 * worker might never be free at the same time. */
static void add_turns(const Scheduler *scheduler, const Pool *pool, Buffer *turns) {
    LIST_FOR_EACH(Share, share, &pool->queue.shares, in_queue)
        LIST_FOR_EACH(Lane, lane, &share->lanes, in_share) {
            Turn turn = {lane_first(lane)};
            if (turn.job && (has_free_place(scheduler, pool) || lane->claimant == turn.job->id))
                buffer_add(turns, &turn, sizeof turn);
        }
}

/* Returns whether the job started. */
static bool take_turn(Scheduler *scheduler, Job *job) {
    Lane *lane = job->lane;

    if (dispatch_would_start(scheduler, lane)) {
        attempt_create(scheduler, job, NULL);
        return true;
    }
    if (lane_lacks(scheduler, lane, SUPPLY_UNCLAIMED))
        lane->claimant = job->id;
    else if (has_free_place(scheduler, job_pool(job)) && scheduler_is_at_cap(scheduler))
        scheduler->job_starved = true;
    if (lane->claimant == job->id)
        resources_claim(scheduler, lane);
    return false;
}

/* Returns whether a job started, which changes the order. */
static bool dispatch_one(Scheduler *scheduler) {
    AUTO_BUFFER Buffer turns = {0};

    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
        resource->claimed = 0;
    Lending lending = lend_dispatch(scheduler);
    if (lending == LENDING_STARTED)
        return true;
    scheduler->guest_starved = lending == LENDING_STARVED;
    scheduler->job_starved = !scheduler->guest_starved && pools_fill_minimums(scheduler);

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (pool->queue.size > 0 && is_open(scheduler, pool))
            add_turns(scheduler, pool, &turns);
    size_t count = turns.size / sizeof(Turn);
    if (count > 1)
        qsort(turns.data, count, sizeof(Turn), compare_turns);
    for (size_t i = 0; i < count; i++)
        if (take_turn(scheduler, ((Turn *)turns.data)[i].job))
            return true;
    return false;
}

void dispatch(Scheduler *scheduler) {
    while (dispatch_one(scheduler))
        continue;
}

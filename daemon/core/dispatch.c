#include "core/dispatch.h"

#include "core/block.h"
#include "core/lend.h"
#include "core/prefetch.h"
#include "core/turns.h"
#include "core/yield.h"

/* One look at whose turn it is. */
typedef struct Round {
    Scheduler *scheduler;
    Buffer turns;     /* an array of Turn */
    bool with_parked; /* lanes */
    bool stays_awake; /* next time, parked lanes have to get their turns even if nothing has changed */
    bool has_parked;  /* a lane, which lets another come to the front */
} Round;

static bool has_free_place(const Scheduler *scheduler, const Pool *pool) {
    return !pool_block(scheduler, pool) && pool_places_taken(pool) < pool_bounds(pool).max;
}

static void add_turn(Round *round, Turn turn) {
    const Lane *lane = turn.job->lane;

    round->stays_awake |= (turn.admission || !lane_is_parked(lane)) && lane_has_needs(lane);
    buffer_add(&round->turns, &turn, sizeof turn);
}

/* A head keeps its claim while its pool is full of jobs that passed it. Otherwise the resource and the
 * worker might never be free at the same time. */
static void add_front_of(Round *round, const LaneSet *set, bool has_place) {
    const Scheduler *scheduler = round->scheduler;
    int looks = 0;

    FOR_EACH_LANE(lane, set) {
        bool competes = !lane_sits_out(scheduler, lane) && !job_is_banned(scheduler, lane->head);
        if (competes && (has_place || lane->claimant == lane->head->id))
            add_turn(round, (Turn){lane->head});
        else
            round->stays_awake |= lane_is_parked(lane);
        looks += competes && !lane->payloads; /* a lane of payloads is never parked */
        if (looks == scheduler->lanes_looked_at)
            break;
    }
}

static void add_ready_turns(Round *round, Share *share) {
    const Scheduler *scheduler = round->scheduler;
    Admission *first = LIST_FIRST(&share->admissions, Admission, in_share);
    bool is_open = !pool_block(scheduler, share->pool), has_place = has_free_place(scheduler, share->pool);

    if (first)
        first->may_start = false;
    if (first && has_place && !hold_is_in_force(scheduler, first->hold) &&
        !lane_sits_out(scheduler, first->lane))
        add_turn(round, (Turn){&first->stand_in, first});
    if (is_open)
        add_front_of(round, &share->ready, has_place);
    round->with_parked |= TAKE(share->parked_changed) || share->was_open != is_open;
    share->was_open = is_open;
}

static void add_parked_turns(Round *round) {
    const Scheduler *scheduler = round->scheduler;

    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
        resource->claimed = 0;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(Share, share, &pool->queue.shares, in_queue)
            if (share->was_open)
                LIST_FOR_EACH(LaneSet, set, &share->parked, in_share)
                    add_front_of(round, set, has_free_place(scheduler, pool));
}

static void gather_turns(Round *round) {
    Scheduler *scheduler = round->scheduler;

    round->with_parked = scheduler->parked_are_awake;
    round->stays_awake = scheduler->lenders.size > 0; /* a guest has to know who has claimed what */
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler) {
        round->with_parked |= resource->taken != resource->taken_at_dispatch;
        resource->taken_at_dispatch = resource->taken;
    }
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        pool_yield_resources(scheduler, pool);
        LIST_FOR_EACH(Share, share, &pool->queue.shares, in_queue)
            add_ready_turns(round, share);
    }
    round->with_parked |= round->stays_awake;
    if (round->with_parked)
        add_parked_turns(round);
}

/* What a payload needs depends on whether a handler is free, so its lane is always looked at. */
static void park(Round *round, Lane *lane, const Resource *lacked) {
    const Resource *former = lane->set->lacked;

    if (lane_lacks_for_good(round->scheduler, lane))
        lacked = NULL;
    else if (former && lane_need(lane, former) > resource_supply(former, SUPPLY_UNCLAIMED))
        lacked = former;
    if (lane->payloads || (lane_is_parked(lane) && lacked == former))
        return;
    lane_park(lane, lacked);
    round->has_parked = true;
}

/* Returns whether the job started. */
static bool take_turn(Round *round, const Turn *turn) {
    Scheduler *scheduler = round->scheduler;
    Job *job = turn->job;
    Lane *lane = job->lane;
    bool may_start = !lane_block(scheduler, lane, NULL).reason;

    if (turn->admission) {
        turn->admission->may_start = may_start;
    } else if (may_start) {
        attempt_create(scheduler, job, NULL);
        return true;
    }
    const Resource *lacked = lane_lacks(lane, SUPPLY_UNCLAIMED);
    if (lacked && !turn->admission) {
        lane->claimant = job->id;
        park(round, lane, lacked);
    }
    round->stays_awake |= !lacked && lane_is_parked(lane);
    if (!lacked && !may_start && has_free_place(scheduler, job_pool(job)) && scheduler_is_at_cap(scheduler))
        scheduler->job_starved = true;
    if (turn->admission || lane->claimant == job->id)
        resources_claim(scheduler, lane);
    return false;
}

/* The first claimant that needs nothing from any lender, so that guests can safely yield to it. */
static Job *find_senior(const Round *round) {
    const Scheduler *scheduler = round->scheduler;

    if (scheduler->lenders.size > 0)
        FOR_EACH_IN_ARRAY(const Turn, turn, &round->turns) {
            const Lane *lane = turn->job->lane;
            if (!turn->admission && lane->claimant == turn->job->id &&
                has_free_place(scheduler, lane->share->pool) && lenders_leave_enough(scheduler, lane))
                return turn->job;
        }
    return NULL;
}

/* Returns whether a job started, which changes the order. */
static bool take_turns(Round *round) {
    Scheduler *scheduler = round->scheduler;
    Job *senior = find_senior(round);
    bool senior_is_due = senior && !lane_lacks(senior->lane, SUPPLY_FREE);

    if (senior_is_due && pool_can_supply_worker(scheduler, job_pool(senior))) {
        attempt_create(scheduler, senior, NULL);
        return true;
    }
    round->stays_awake |= senior_is_due;

    Lending lending = lend_dispatch(scheduler, senior);
    if (lending == LENDING_STARTED)
        return true;
    scheduler->guest_starved = lending == LENDING_STARVED ||
                               (senior_is_due && scheduler->worker_count >= scheduler->max_total_workers);
    scheduler->job_starved = !scheduler->guest_starved && pools_fill_minimums(scheduler);
    FOR_EACH_IN_ARRAY(const Turn, turn, &round->turns)
        if (take_turn(round, turn))
            return true;
    return false;
}

static void start_jobs(Scheduler *scheduler) {
    for (bool again = true; again;) {
        Round round = {scheduler};
        gather_turns(&round);
        turns_sort((Turn *)round.turns.data, round.turns.size / sizeof(Turn));

        bool has_started = take_turns(&round);
        scheduler->parked_are_awake = round.stays_awake || (has_started && round.with_parked);
        again = has_started || round.has_parked;
        buffer_free(&round.turns);
    }
}

void dispatch_unpark_all(Scheduler *scheduler) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(Share, share, &pool->queue.shares, in_queue)
            share_unpark_all(share);
}

/* A handler can take minutes to load, so a job that is reserved for one goes to any that can take it sooner.
 */
void dispatch(Scheduler *scheduler) {
    bool prefetched = false;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (pool->limits.has_handler && pool->idle.size > 0)
            pool_take_back_reserved(scheduler, pool);
    start_jobs(scheduler);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        prefetched |= prefetch_fill(scheduler, pool);
    if (prefetched)
        start_jobs(scheduler);
}

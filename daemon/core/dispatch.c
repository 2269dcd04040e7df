/* Dispatches in rounds. Each round gathers the heads of subqueues, sorts them by fair share and gives each
 * a turn. A new round begins whenever a job starts or a subqueue is parked. */
#include "core/dispatch.h"

#include "core/block.h"
#include "core/cancel.h"
#include "core/children.h"
#include "core/concurrency.h"
#include "core/fair_share.h"
#include "core/prefetch.h"
#include "core/scaling.h"
#include "core/yield.h"

/* One pass over the jobs that could start next. */
typedef struct Round {
    Scheduler *scheduler;
    ARRAY_OF(Turn) turns;
    bool with_parked; /* parked subqueues get turns in this round */
    bool stays_awake; /* next time, parked subqueues have to get their turns even if nothing has changed */
    bool has_parked;  /* a subqueue was parked in this round, so another may come to the front */
} Round;

static bool has_free_place(const Scheduler *scheduler, const Pool *pool) {
    return !pool_block(scheduler, pool) && pool_places_taken(pool) < pool_places(pool);
}

static void add_turn(Round *round, Turn turn) {
    const Subqueue *subqueue = turn.job->subqueue;

    round->stays_awake |= (turn.admission || !subqueue_is_parked(subqueue)) && subqueue_has_needs(subqueue);
    ARRAY_ADD(&round->turns, turn);
}

/* Adds turns for the first few subqueues of a set. A head that has claimed a resource keeps its turn, and
 * so its claim, even while its pool is full of jobs that overtook it. Otherwise the resource and a worker
 * might never be free at the same time. */
static void add_front_of(Round *round, const SubqueueSet *set, bool has_place) {
    const Scheduler *scheduler = round->scheduler;
    int looks = 0;

    FOR_EACH_SUBQUEUE(subqueue, set) {
        bool competes =
            !subqueue_gets_no_turn(scheduler, subqueue) && !job_is_being_cancelled(scheduler, subqueue->head);
        if (competes && (has_place || subqueue->claimant == subqueue->head->id))
            add_turn(round, (Turn){subqueue->head});
        else
            round->stays_awake |= subqueue_is_parked(subqueue);
        looks += competes && subqueue_may_be_parked(subqueue);
        if (looks == scheduler->subqueues_looked_at)
            break;
    }
}

static void add_ready_turns(Round *round, UserQueue *user_queue) {
    const Scheduler *scheduler = round->scheduler;
    Admission *first = user_queue_first_ready(user_queue);
    bool is_open = !pool_block(scheduler, user_queue->pool),
         has_place = has_free_place(scheduler, user_queue->pool);

    if (first)
        first->may_start = false;
    if (first && has_place && !gate_is_in_force(scheduler, first->gate) && group_has_room(first->group) &&
        !subqueue_gets_no_turn(scheduler, first->subqueue))
        add_turn(round, (Turn){&first->stand_in, first});
    if (is_open)
        add_front_of(round, &user_queue->ready, has_place);
    round->with_parked |= TAKE(user_queue->parked_changed) || user_queue->was_open != is_open;
    user_queue->was_open = is_open;
}

static void add_parked_turns(Round *round) {
    const Scheduler *scheduler = round->scheduler;

    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
        resource->claimed = 0;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
            if (user_queue->was_open)
                LIST_FOR_EACH(SubqueueSet, set, &user_queue->parked, in_user_queue)
                    add_front_of(round, set, has_free_place(scheduler, pool));
}

static void gather_turns(Round *round) {
    Scheduler *scheduler = round->scheduler;

    round->with_parked = scheduler->parked_are_awake;
    round->stays_awake = scheduler->blocked_parents.size > 0; /* a child has to know who has claimed what */
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler) {
        round->with_parked |= resource->taken != resource->taken_at_dispatch;
        resource->taken_at_dispatch = resource->taken;
    }
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        pool->makes_room = false;
        pool_yield_resources(scheduler, pool);
        LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
            add_ready_turns(round, user_queue);
    }
    round->with_parked |= round->stays_awake;
    if (round->with_parked)
        add_parked_turns(round);
}

static void park(Round *round, Subqueue *subqueue, const Resource *lacked) {
    const Resource *former = subqueue->set->lacked;

    if (subqueue_lacks_for_good(round->scheduler, subqueue))
        lacked = nullptr;
    else if (former && subqueue_need(subqueue, former) > resource_supply(former, SUPPLY_UNCLAIMED))
        lacked = former;
    if (!subqueue_may_be_parked(subqueue) || (subqueue_is_parked(subqueue) && lacked == former))
        return;
    subqueue_park(subqueue, lacked);
    round->has_parked = true;
}

/* Returns whether the job started. */
static bool take_turn(Round *round, const Turn *turn) {
    Scheduler *scheduler = round->scheduler;
    Job *job = turn->job;
    Subqueue *subqueue = job->subqueue;
    Pool *pool = job_pool(job);
    BlockReason reason =
        pool->makes_room ? BLOCK_HANDLERS_FULL : subqueue_block(scheduler, subqueue, nullptr).reason;
    bool may_start = !reason;

    /* Otherwise the jobs of others could keep every handler too full for it. */
    pool->makes_room |=
        !may_start && job->suspicion && pool->limits.concurrency > 1 && reason >= BLOCK_HANDLERS_FULL;

    if (turn->admission) {
        turn->admission->may_start = may_start;
    } else if (may_start) {
        attempt_create(scheduler, job, nullptr);
        return true;
    }
    const Resource *lacked = subqueue_lacks(subqueue, SUPPLY_UNCLAIMED);
    if (lacked && !turn->admission) {
        subqueue->claimant = job->id;
        park(round, subqueue, lacked);
    }
    round->stays_awake |= !lacked && subqueue_is_parked(subqueue);
    if (!lacked && !may_start && reason != BLOCK_HANDLERS_FULL && has_free_place(scheduler, pool) &&
        scheduler_is_at_cap(scheduler))
        scheduler->job_starved = true;
    if (turn->admission || subqueue->claimant == job->id)
        resources_claim(scheduler, subqueue);
    return false;
}

/* Finds the first job that has claimed resources and needs none that a blocked parent holds. Children can
 * let it go first without risk of a deadlock. */
static Job *find_first_claimant(const Round *round) {
    const Scheduler *scheduler = round->scheduler;

    if (scheduler->blocked_parents.size > 0)
        ARRAY_FOR_EACH(turn, &round->turns) {
            const Subqueue *subqueue = turn->job->subqueue;
            if (!turn->admission && subqueue->claimant == turn->job->id &&
                has_free_place(scheduler, subqueue->user_queue->pool) &&
                parents_leave_enough(scheduler, subqueue))
                return turn->job;
        }
    return nullptr;
}

static bool gets_worker(const Scheduler *scheduler, const Job *job) {
    const Pool *pool = job_pool(job);

    return pool_has_worker_for(pool, job) || (pool_wants_worker(pool) && pool_may_grow(scheduler, pool));
}

/* Returns whether a job started, which changes the order. */
static bool take_turns(Round *round) {
    Scheduler *scheduler = round->scheduler;
    Job *first_claimant = find_first_claimant(round);
    bool claimant_can_start = first_claimant && !subqueue_lacks(first_claimant->subqueue, SUPPLY_FREE);

    if (claimant_can_start && gets_worker(scheduler, first_claimant)) {
        attempt_create(scheduler, first_claimant, nullptr);
        return true;
    }
    round->stays_awake |= claimant_can_start;

    ChildDispatch children = children_dispatch(scheduler, first_claimant);
    if (children == CHILDREN_STARTED)
        return true;
    scheduler->child_starved =
        children == CHILDREN_STARVED || (claimant_can_start && pool_wants_worker(job_pool(first_claimant)) &&
                                         scheduler->worker_count >= scheduler->max_total_workers);
    scheduler->job_starved = !scheduler->child_starved && pools_fill_minimums(scheduler);
    ARRAY_FOR_EACH(turn, &round->turns)
        if (take_turn(round, turn))
            return true;
    return false;
}

static void start_jobs(Scheduler *scheduler) {
    for (bool again = true; again;) {
        Round round = {scheduler};
        gather_turns(&round);
        turns_sort(round.turns.items, round.turns.count);

        bool has_started = take_turns(&round);
        scheduler->parked_are_awake = round.stays_awake || (has_started && round.with_parked);
        again = has_started || round.has_parked;
        ARRAY_FREE(&round.turns);
    }
}

static bool takes_reserved_jobs(const Pool *pool) {
    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
        if (worker->phase == WORKER_STARTING && worker->attempts.size > 0 &&
            pool_busy_worker_for(pool, worker_first_attempt(worker)->job))
            return true;
    return false;
}

/* A handler can take minutes to load. So a job that is reserved for a starting worker goes back to the
 * queue when another worker of its pool has room. */
void dispatch(Scheduler *scheduler) {
    bool prefetched = false;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (pool->idle.size > 0 || (pool->reserved > 0 && takes_reserved_jobs(pool)))
            pool_take_back_reserved(scheduler, pool);
    start_jobs(scheduler);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        prefetched |= prefetch_fill(scheduler, pool);
    if (prefetched)
        start_jobs(scheduler);
}

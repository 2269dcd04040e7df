#include "core/lend.h"

#include <inttypes.h>

#include "core/block.h"
#include "core/deadlock.h"

/* Long enough that a stream of nested jobs goes on using the same threads. */
static const Usec SURPLUS_KEPT = SECOND;
static const int LOOKS_MAX = 16;

Attempt *lend_candidate(const Scheduler *scheduler, JobId waiter) {
    const Job *job = waiter ? scheduler_find_job(scheduler, waiter) : NULL;

    return job && job->state == JOB_RUNNING && job->attempt->stage != ATTEMPT_RESERVED ? job->attempt : NULL;
}

/* Each guest that waits adds a worker, so a chain of them could take all from the other users. */
static char *check_depth(const Scheduler *scheduler, const Attempt *lender) {
    const User *user = job_user(lender->job);
    int64_t nested = 0, allowed = MAX(scheduler->max_total_workers / 4, 2);

    if (!lender->host || scheduler->users.size < 2)
        return NULL;
    LIST_FOR_EACH(Attempt, other, &scheduler->lenders, in_lenders)
        nested += other->host && job_user(other->job) == user;
    return nested <= allowed
               ? NULL
               : xasprintf("%" PRId64
                           " of your nested jobs already wait, which is one user's part of max_total_workers",
                           allowed);
}

char *lend_begin(Scheduler *scheduler, Wait *wait) {
    Attempt *lender = lend_candidate(scheduler, wait->waiter);

    if (!lender)
        return NULL;
    if (lender->waits.size == 0) {
        list_append(&scheduler->lenders, &lender->in_lenders);
        lender->worker->pool->lenders++;
    }
    if (!wait->lender)
        list_append(&lender->waits, &wait->in_lender);
    wait->lender = lender;
    wait_forget_jobs(wait);
    if (wait->jobs)
        wait->reach = holds_reach(scheduler, wait->jobs);
    char *deadlock = deadlock_explain(scheduler, lender->job->id);
    return deadlock ? deadlock : check_depth(scheduler, lender);
}

void lend_end(Scheduler *scheduler, Wait *wait) {
    Attempt *lender = TAKE(wait->lender);

    if (!lender)
        return;
    wait_forget_jobs(wait);
    list_remove(&lender->waits, &wait->in_lender);
    lender->waited_at = scheduler->now;
    if (lender->waits.size == 0) {
        list_remove(&scheduler->lenders, &lender->in_lenders);
        lender->worker->pool->lenders--;
    }
}

void lend_place(Attempt *host, Attempt *guest) {
    host->guest = guest;
    guest->host = host;
    guest->worker->pool->guests++;
}

static void part(Scheduler *scheduler, Attempt *guest) {
    Pool *pool = guest->worker->pool;

    TAKE(guest->host)->guest = NULL;
    pool->guests--;
    pool->keep_surplus_until = scheduler->now + SURPLUS_KEPT;
}

void lend_forget(Scheduler *scheduler, Attempt *attempt, const Attempt *heir) {
    LIST_FOR_EACH(Wait, wait, &attempt->waits, in_lender) {
        lend_end(scheduler, wait);
        if (heir) {
            wait->waiter = heir->job->id;
            free(lend_begin(scheduler, wait));
        }
    }
    if (attempt->host)
        part(scheduler, attempt);
    if (attempt->guest)
        part(scheduler, attempt->guest);
}

/* A guest that its host no longer waits for, and that waits itself, might keep the place for ever. */
static bool has_outstayed(const Attempt *guest) {
    LIST_FOR_EACH(Wait, wait, &guest->host->waits, in_lender)
        if (wait->jobs && idset_contains(wait_reach(wait), guest->job->id))
            return false;
    return guest->waits.size > 0;
}

static bool yields_to(const Scheduler *scheduler, const Job *job, const Job *senior) {
    if (senior && job_compare_turns(senior, job) < 0)
        LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
            if (lane_need(job->lane, resource) > 0 && lane_need(senior->lane, resource) > 0)
                return true;
    return false;
}

/* `job` is NULL if it has yet to be admitted. */
static Lending offer(Scheduler *scheduler, Attempt *host, const Lane *lane, Job *job, const Job *senior) {
    const Pool *pool = lane->share->pool;

    if (!pool_has_place_for_guest(scheduler, pool, host) || !lane_suits_pool(lane) ||
        (job && (yields_to(scheduler, job, senior) || job_is_banned(scheduler, job))))
        return LENDING_SETTLED;
    if (job && !lane_block(scheduler, lane, host).reason) {
        attempt_create(scheduler, job, host);
        return LENDING_STARTED;
    }
    resources_claim(scheduler, lane);

    /* A job that is about to be admitted has no worker yet either, and must not lose it meanwhile. */
    bool lacks_only_worker =
        !lane_lacks(lane, SUPPLY_FREE) &&
        (pool_can_supply_worker(scheduler, pool) || scheduler->worker_count >= scheduler->max_total_workers);
    return lacks_only_worker ? LENDING_STARVED : LENDING_SETTLED;
}

/* Any one will do, as all have to end. Looking further only keeps the place from standing empty. */
static Job *choose_guest(const Scheduler *scheduler, const Attempt *host, Wait *wait) {
    Job *job = wait_next_queued(scheduler, wait, NULL);

    for (int looks = 1; job && looks < LOOKS_MAX && !wait_is_for_one_lane(wait) &&
                        !pool_has_place_for_guest(scheduler, job_pool(job), host);
         looks++)
        job = wait_next_queued(scheduler, wait, job);
    if (job)
        job->lane->references++;
    lane_unref(&wait->next_guest);
    wait->next_guest = job ? job->lane : NULL;
    return job;
}

static Lending serve(Scheduler *scheduler, Attempt *host, Wait *wait, const Job *senior) {
    if (host->guest && has_outstayed(host->guest))
        part(scheduler, host->guest);
    if (host->guest)
        return LENDING_SETTLED;
    if (wait->room_in)
        return offer(scheduler, host, wait->room_in, NULL, senior);

    Job *job = choose_guest(scheduler, host, wait);
    return job ? offer(scheduler, host, job->lane, job, senior) : LENDING_SETTLED;
}

bool lenders_leave_enough(const Scheduler *scheduler, const Lane *lane) {
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler) {
        int64_t need = lane_need(lane, resource), left = resource->size;
        if (need == 0)
            continue;
        left -= resource_kept(scheduler, resource);
        LIST_FOR_EACH(Attempt, lender, &scheduler->lenders, in_lenders)
            left -= grants_count(&lender->worker->grants, resource);
        if (need > left)
            return false;
    }
    return true;
}

Lending lend_dispatch(Scheduler *scheduler, const Job *senior) {
    Lending result = LENDING_SETTLED;

    LIST_FOR_EACH(Attempt, host, &scheduler->lenders, in_lenders)
        LIST_FOR_EACH(Wait, wait, &host->waits, in_lender) {
            Lending here = serve(scheduler, host, wait, senior);
            result = MAX(result, here);
        }
    return result;
}

#include "core/lend.h"

#include "core/deadlock.h"

/* Long enough that a stream of nested jobs goes on using the same threads. */
static const Usec SURPLUS_KEPT = SECOND;

Attempt *lend_candidate(const Scheduler *scheduler, JobId waiter) {
    const Job *job = waiter ? scheduler_find_job(scheduler, waiter) : NULL;

    return job && job->state == JOB_RUNNING && job->attempt->stage != ATTEMPT_RESERVED ? job->attempt : NULL;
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
    return deadlock_explain(scheduler, lender);
}

void lend_end(Scheduler *scheduler, Wait *wait) {
    Attempt *lender = TAKE(wait->lender);

    if (!lender)
        return;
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

void lend_forget(Scheduler *scheduler, Attempt *attempt) {
    LIST_FOR_EACH(Wait, wait, &attempt->waits, in_lender)
        lend_end(scheduler, wait);
    if (attempt->host)
        part(scheduler, attempt);
    if (attempt->guest)
        part(scheduler, attempt->guest);
}

/* Another pool takes a guest only in place of one of its own jobs that waits, so its limit still holds for
 * those that work. */
static bool has_place(const Scheduler *scheduler, const Attempt *host, const Pool *pool) {
    if (host->guest || pool->paused || scheduler->stopping)
        return false;
    return pool == host->worker->pool || pool->running - pool->lenders < pool_bounds(pool).max;
}

bool lend_is_possible(const Scheduler *scheduler, const Attempt *host, const Lane *lane) {
    const Pool *pool = lane->share->pool;

    return has_place(scheduler, host, pool) && !lane_lacks(scheduler, lane, SUPPLY_FREE) &&
           pool_can_supply_worker(scheduler, pool);
}

/* A guest that its host no longer waits for, and that waits itself, might keep the place for ever. */
static bool has_outstayed(const Attempt *guest) {
    LIST_FOR_EACH(Wait, wait, &guest->host->waits, in_lender)
        if (wait->jobs && idset_contains(wait->jobs, guest->job->id))
            return false;
    return guest->waits.size > 0;
}

static Lending serve(Scheduler *scheduler, Attempt *host, const Wait *wait) {
    if (host->guest && has_outstayed(host->guest))
        part(scheduler, host->guest);
    Job *job = host->guest ? NULL : wait_next_queued(scheduler, wait, 0);
    const Lane *lane = job ? job->lane : wait->room_in;

    if (!lane || !has_place(scheduler, host, lane->share->pool))
        return LENDING_SETTLED;
    if (job && lend_is_possible(scheduler, host, lane)) {
        attempt_create(scheduler, job, host);
        return LENDING_STARTED;
    }
    resources_claim(scheduler, lane);

    /* A job that is about to be admitted has no worker yet either, and must not lose it meanwhile. */
    bool lacks_only_worker = !lane_lacks(scheduler, lane, SUPPLY_FREE) &&
                             (pool_can_supply_worker(scheduler, lane->share->pool) ||
                              scheduler->worker_count >= scheduler->max_total_workers);
    return lacks_only_worker ? LENDING_STARVED : LENDING_SETTLED;
}

Lending lend_dispatch(Scheduler *scheduler) {
    Lending result = LENDING_SETTLED;

    LIST_FOR_EACH(Attempt, host, &scheduler->lenders, in_lenders)
        LIST_FOR_EACH(Wait, wait, &host->waits, in_lender) {
            Lending here = serve(scheduler, host, wait);
            result = MAX(result, here);
        }
    return result;
}

/* Nested work. A job that waits for other jobs is a lender: one of those at a time may run in its place,
 * as its guest, ahead of the queue and on a worker of its own. The place is never lent to just any queued
 * job, since that would only start more waiters. */
#pragma once

#include "core/scheduler.h"

/* Makes the wait's waiter, if it has one, a lender. Returns why the wait could never end, or NULL. */
char *lend_begin(Scheduler *scheduler, Wait *wait);
void lend_end(Scheduler *scheduler, Wait *wait);

/* The attempt of a job that may lend, or NULL. */
Attempt *lend_candidate(const Scheduler *scheduler, JobId waiter);

void lend_place(Attempt *host, Attempt *guest);

/* `heir` is the next job of the same handler, or NULL. The waits are really its own: they began after this
 * one was answered, and before that was known. */
void lend_forget(Scheduler *scheduler, Attempt *attempt, const Attempt *heir);

/* In rising order of weight. */
typedef enum Lending {
    LENDING_SETTLED,
    LENDING_STARVED, /* a guest lacks nothing but a worker, which no other job may take */
    LENDING_STARTED, /* a guest has started, which may change the rest */
} Lending;

/* Guests pass the claims of queued jobs, which may be waiting for the lenders. But they leave its resources
 * to `senior`, if that is not NULL and came before them. */
Lending lend_dispatch(Scheduler *scheduler, const Job *senior);

/* Whether a job in this lane can get its resources while every lender keeps its own. */
bool lenders_leave_enough(const Scheduler *scheduler, const Lane *lane);

/* Writes outcomes to the store. Only after the commit does it tell observers and subscribers, so no client
 * hears of an outcome that a crash could undo.
 *
 * Outcomes that are alike share one write, and so one row: payloads that succeeded within a moment, and jobs
 * that ended unstarted for the same reason. */
#pragma once

#include "base/quota.h"
#include "manager/events.h"
#include "manager/failures.h"
#include "manager/observers.h"
#include "manager/retention.h"
#include "store/writes.h"

typedef struct OutcomeWrite OutcomeWrite;

typedef struct Outcomes {
    Store *store;
    const Scheduler *scheduler;
    const Observers *observers;
    const Events *events;
    Retention *retention;

    IdSet interrupted; /* jobs that were interrupted lately, for `status` */
    Failures failures;
    atomic_size_t unstored_results; /* in bytes, with notes; workers share it */
    OutcomeWrite *latest;           /* NULL once it is stored */
    List joinable;                  /* writes of results that can take more */
} Outcomes;

/* The job that an outcome belongs to. */
typedef struct EndedJob {
    JobId job;
    BatchId batch; /* 0 if it is not known */
    const Pool *pool;
    uid_t owner;  /* if the job has run */
    Quota *quota; /* its owner's, if the job has run */
    int64_t
        reserved; /* the part of that which is reserved for its output, until the store has counted that */
    Usec queued_at;
    bool has_siblings; /* its batch is a map's */
    bool has_log;      /* then it needs an outcome of its own, with which its log is reported */
} EndedJob;

/* Both take the outcome in `end`. The second is for a payload that ran for `duration`. */
void outcomes_add(Outcomes *outcomes, EndJobs end, EndedJob ended);
void outcomes_add_result(Outcomes *outcomes, EndJobs end, EndedJob ended, Usec duration);

/* `cause` is the dependency for which the job is skipped, or 0. */
void outcomes_add_unstarted(Outcomes *outcomes, EndedJob ended, StopReason stop_reason, JobId cause);

/* Takes `jobs`, which are then not tried again even if the daemon crashes before they have ended. */
void outcomes_record_stop(const Outcomes *outcomes, IdSet jobs, StopReason stop_reason);

/* The end of an attempt. The caller reports what the worker said, and the scheduler decides what it means:
 * the job ends, is tried again later, or goes back to its queue as if it had not been tried. */
#pragma once

#include "core/model.h"

typedef struct AttemptReport {
    JobState state;     /* the worker's outcome; an unfinished state if it gave none */
    const Batch *batch; /* NULL if the job did not get so far, and then it is not tried again */
    int tries;          /* its attempts since it was submitted or retried by hand, with this one */

    StopReason stopped_for; /* by its runner, which may have been quicker than the scheduler, or alone */
    bool was_never_stored;  /* its submission failed, so it is forgotten */
    bool ended_unprompted;  /* it ended before a stop could reach it */
    bool refuses_retry;     /* its handler said not to try it again */
    bool is_put_off;        /* its handler asked for it again after `retry_after`, at no cost in retries */
    bool throttles;         /* and for no other job until then */
    Usec retry_after;
    bool was_declined; /* by its runner, so it has not begun; see core/start_ahead.h */
    bool handler_died; /* while it had the job, which is therefore not prefetched again */

    /* For the pool's statistics. `took` is by the worker's clock, or 0 if that is not known. */
    Usec took, cpu_time;
    int64_t peak_memory;
} AttemptReport;

typedef enum Disposition {
    DISPOSITION_END,
    DISPOSITION_RETRY,
    DISPOSITION_REQUEUE, /* there is no outcome to store */
} Disposition;

typedef struct AttemptEnd {
    Disposition disposition;
    StopReason stop_reason; /* unless it is STOP_NONE, it replaces the worker's outcome */
    Usec retry_delay;
    bool is_put_off; /* the retry does not count */
    Usec ran;

    /* The time limit that it passed, if any, and whether that was the job's own or its pool's. */
    Usec limit;
    bool limit_is_own;
} AttemptEnd;

/* A shutdown cancels the job of a `run`, and interrupts any other. `batch` may be NULL. */
StopReason stop_reason_for(const Batch *batch, StopReason stop_reason);

/* The event. It frees the attempt, and the job too if that ends. */
AttemptEnd scheduler_end_attempt(Scheduler *scheduler, Attempt *attempt, AttemptReport report);

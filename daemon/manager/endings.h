/* Storing the ends of jobs and of batches, and telling their observers afterwards. */
#pragma once

#include "manager/manager.h"
#include "store/writes.h"

typedef struct Subject {
    JobId job;
    BatchId batch; /* 0 if it is not known */
    const Pool *pool;
    Storage *storage; /* of its owner, if the job has run */
    int64_t reserved; /* of that, for the outcome's output */

    /* Only for a payload. */
    Usec queued_at;
    bool has_siblings; /* its batch is a map's */
} Subject;

/* Takes the outcome in `end`. */
void endings_add(Manager *manager, EndJobs end, Subject subject);

/* The same for a payload. One that succeeded in a moment joins others of its batch where it can. */
void endings_add_payload(Manager *manager, EndJobs end, Subject subject, Usec duration);

/* `cause` is the job for whose sake it is skipped, or 0. */
void endings_add_unstarted(Manager *manager, Subject subject, StopReason stop_reason, JobId cause);

/* Takes `jobs`, which are then not tried again even if the daemon crashes before they have ended. */
void endings_record_stop(Manager *manager, IdSet jobs, StopReason stop_reason);

void endings_close_input(Manager *manager, BatchId batch, InputState input);

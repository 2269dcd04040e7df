/* Lets the payload of a Run go to its handler before it is on disk, so that the job and its result share one
 * flush. The caller still hears nothing, not even the id, until that flush is over.
 *
 * A job that has run must not be refused. So this is only for one that nothing in the store can object to,
 * and its write is tried until it succeeds, as that of an outcome is.
 *
 * A crash can lose the job although its handler has seen the id. So the id has to be among those that were
 * reserved in the store beforehand. The next daemon skips what is left of them. */
#pragma once

#include "manager/execution.h"
#include "manager/submission.h"

typedef struct EarlyStarts {
    Executor *executor;
    JobId last_reserved;
    bool is_reserving;
    ReserveIds reserve;
} EarlyStarts;

/* Call it for a Run that is queued, just before submission_store(). It sets `add.is_accepted` if the job
 * starts early. */
void early_start_offer(EarlyStarts *early, Submission *submission);

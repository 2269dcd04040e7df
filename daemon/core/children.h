/* The part of dispatch that starts children in the places of their blocked parents; see core/nesting.h. It
 * runs before the queued jobs take their turns, because a parent keeps its worker and its resources until
 * its children have ended. */
#pragma once

#include "core/model.h"

/* When several apply, the last in this list is reported. */
typedef enum ChildDispatch {
    CHILDREN_SETTLED,
    CHILDREN_STARVED, /* a child lacks nothing but a worker, which no other job may take */
    CHILDREN_STARTED, /* a child has started, which may change the rest */
} ChildDispatch;

/* Children ignore the claims of queued jobs, because those jobs may be waiting for what the blocked
 * parents hold. The exception is `first_claimant`, which may be NULL: a child that comes after it in queue
 * order does not start if both need the same resource. */
ChildDispatch children_dispatch(Scheduler *scheduler, const Job *first_claimant);

/* Whether a job in this subqueue can get its resources while every blocked parent keeps its own. */
bool parents_leave_enough(const Scheduler *scheduler, const Subqueue *subqueue);

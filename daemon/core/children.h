/* The part of dispatch that starts children in the places of their blocked parents; see core/nesting.h. */
#pragma once

#include "core/model.h"

/* In rising order of weight. */
typedef enum ChildDispatch {
    CHILDREN_SETTLED,
    CHILDREN_STARVED, /* a child lacks nothing but a worker, which no other job may take */
    CHILDREN_STARTED, /* a child has started, which may change the rest */
} ChildDispatch;

/* Children pass the claims of queued jobs, which may be waiting for the blocked parents. But they leave its
 * resources to `senior`, if that is not NULL and came before them. */
ChildDispatch children_dispatch(Scheduler *scheduler, const Job *senior);

/* Whether a job in this subqueue can get its resources while every blocked parent keeps its own. */
bool parents_leave_enough(const Scheduler *scheduler, const Subqueue *subqueue);

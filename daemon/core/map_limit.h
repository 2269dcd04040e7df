/* A MapLimit keeps a map from having more than `max` jobs on workers at once.
 *
 * It holds the map's queued jobs, and lets only the next one into its subqueue or its group, where that takes
 * its turn like any other job. At the limit it lets none in. So the jobs that it holds cost dispatch nothing,
 * and stand in nobody's way. They still count as queued. */
#pragma once

#include "core/queue.h"
#include "core/record.h"

typedef struct MapLimit {
    TreeNode by_batch; /* in its user queue */
    UserQueue *user_queue;
    BatchId batch;
    int64_t references, max;

    Job *front; /* the job that it has let in, or NULL */
    Tree held;  /* the other queued jobs, in the order in which they will start */
    List attempts;
} MapLimit;

/* The limit may be NULL in these. */
static inline bool map_limit_is_reached(const MapLimit *limit) {
    return limit && (int64_t)limit->attempts.size >= limit->max;
}

/* Whether another job may start, as the child of `parent` unless that is NULL. A child passes the limit if
 * that may be the only way for the map's running jobs to end. */
bool map_limit_allows(const Scheduler *scheduler, const MapLimit *limit, const Attempt *parent);

/* Returns the limit that follows `after`, or the first if that is NULL. */
MapLimit *user_queue_next_limit(const UserQueue *user_queue, const MapLimit *after);

#define FOR_EACH_MAP_LIMIT(limit, user_queue)                                                                \
    for (const MapLimit *limit = user_queue_next_limit(user_queue, nullptr); limit;                          \
         limit = user_queue_next_limit(user_queue, limit))

/* For the rest of the core. The first finds the limit or makes it, and returns a reference. */
MapLimit *user_queue_map_limit(UserQueue *user_queue, BatchId batch, int64_t max);
void map_limit_unref(MapLimit **limit);
int map_limit_compare(const TreeNode *a, const TreeNode *b);

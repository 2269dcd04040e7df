/* A pool's queue. Each user has a share of it, and each share has lanes that hold jobs in the order in
 * which they will start. Dispatch compares the heads of lanes and never looks further. */
#pragma once

#include <sys/types.h>

#include "base/list.h"
#include "base/tree.h"
#include "core/state.h"

typedef struct Attempt Attempt;
typedef struct Pool Pool;

typedef struct Share {
    ListNode in_queue;
    Pool *pool;
    uid_t user;
    List lanes;
    List admissions; /* submitters that wait for room, first come first */
    int64_t queued, running;
} Share;

typedef struct Lane {
    ListNode in_share;
    Share *share;
    Tree jobs;
} Lane;

/* An unfinished job. There may be millions, so all that dispatch does not need stays in the store. */
typedef struct Job {
    TreeNode by_id;
    union {
        TreeNode in_lane; /* while queued */
        Attempt *attempt; /* while running */
    };
    JobId id;
    Lane *lane;
    int32_t priority;
    JobState state;
} Job;

typedef struct Queue {
    List shares;
    int64_t size;
} Queue;

static inline Pool *job_pool(const Job *job) {
    return job->lane->share->pool;
}

/* Finds the lane, or makes it. */
Lane *pool_lane(Pool *pool, uid_t user);
void queue_free(Queue *queue);

void queue_add(Job *job);
void queue_remove(Job *job);

/* The job that starts next, or NULL. */
Job *queue_next(const Queue *queue);

Job *lane_first(const Lane *lane);
Job *lane_after(const Job *job);

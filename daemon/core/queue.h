/* A pool's queue. Each user has a share of it, with a lane for each set of needs. A lane holds jobs in the
 * order in which they will start, so dispatch compares the heads of lanes and never looks further. */
#pragma once

#include "base/tree.h"
#include "core/state.h"
#include "core/user.h"

typedef struct Attempt Attempt;
typedef struct Hold Hold;

enum {
    LANES_MAX = 1000 /* in a share */
};

typedef struct Share {
    ListNode in_queue;
    Pool *pool;
    User *user;
    List lanes;
    List admissions; /* submitters that wait for room, first come first */
    int64_t waiting, queued, running;
    int64_t last_start; /* by its number among all starts */
} Share;

struct Lane {
    ListNode in_share;
    Share *share;
    Needs needs;
    bool payloads;
    Tree jobs;
    int64_t references; /* one for each unfinished job, and for each submitter */
    int halts;          /* it stands still while some of its jobs are looked up, to be cancelled */
    JobId claimant;     /* its head, once that has had to wait for a resource */
};

/* An unfinished job. There may be millions, so all that dispatch does not need stays in the store. */
typedef struct Job {
    TreeNode by_id;
    union {
        TreeNode in_lane; /* while queued */
        Attempt *attempt; /* while running */
        Hold *hold;       /* while waiting */
    };
    JobId id;
    Lane *lane;
    Usec queued_at;
    int32_t priority;
    JobState state : 8;

    /* It is never written ahead: a handler has died with it or may wait for it, or its batch halts. */
    bool goes_alone;
} Job;

typedef struct Queue {
    List shares;
    int64_t size;
    int64_t waiting; /* jobs that are not in it yet */
} Queue;

static inline Pool *job_pool(const Job *job) {
    return job->lane->share->pool;
}

static inline User *job_user(const Job *job) {
    return job->lane->share->user;
}

/* Finds the lane or makes it, and returns a reference. Takes `needs`. */
Lane *pool_lane(Pool *pool, User *user, Needs needs, bool payloads);
void lane_unref(Lane **lane);
void queue_free(Queue *queue);

void queue_add(Job *job);
void queue_remove(Job *job);

/* Higher priority first, and then in order of arrival. */
int job_compare_turns(const Job *a, const Job *b);

Job *lane_first(const Lane *lane);
Job *lane_after(const Job *job);

/* When the job that has been queued longest came, or NEVER. */
Usec queue_oldest(const Queue *queue);

/* The oldest of the share's lowest-priority jobs, or NULL. */
Job *share_least_wanted(const Share *share);

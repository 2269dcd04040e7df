/* A pool's queue. Each user has a share of it, with a lane for each set of needs. A lane holds jobs in the
 * order in which they will start, so dispatch looks only at the heads of lanes.
 *
 * The lanes that have jobs are kept in the order of their heads. A lane that has lacked a resource is parked
 * in a set for that resource, where it does not stand in the way of the others. */
#pragma once

#include "base/tree.h"
#include "core/state.h"
#include "core/user.h"

typedef struct Attempt Attempt;
typedef struct Hold Hold;
typedef struct Job Job;
typedef struct LiveBatch LiveBatch;

enum {
    LANES_MAX = 1000 /* in a share */
};

typedef struct LaneSet {
    ListNode in_share;
    const Resource *lacked; /* of parked lanes; NULL if they need more than they can ever get */
    Tree lanes;
} LaneSet;

typedef struct Share {
    ListNode in_queue;
    Pool *pool;
    User *user;
    List lanes;
    LaneSet ready;
    List parked;         /* sets, of which none is empty */
    bool parked_changed; /* since the last dispatch */
    bool was_open;       /* its pool, at the last dispatch */
    List admissions;     /* submitters that wait for room, first come first */
    int64_t waiting, queued, running;
    int64_t last_start; /* by its number among all starts */
} Share;

struct Lane {
    ListNode in_share;
    Share *share;
    Needs needs;
    bool payloads;
    bool isolated; /* see core/suspect.h */
    Tree jobs;
    Job *head; /* NULL if it has no job, and then so is `set` */
    LaneSet *set;
    TreeNode by_head;   /* in `set` */
    int64_t references; /* one for each unfinished job, and for each submitter */
    JobId claimant;     /* its head, once that has had to wait for a resource */
};

/* An unfinished job. There may be millions, so all that dispatch does not need stays in the store. */
struct Job {
    TreeNode by_id;
    union {
        TreeNode in_lane; /* while queued */
        Attempt *attempt; /* while running */
        Hold *hold;       /* while waiting */
    };
    JobId id;
    Lane *lane;
    LiveBatch *batch; /* or NULL */
    Usec queued_at;
    int32_t priority;
    JobState state : 8;

    /* It is never written ahead: a handler has died with it or may wait for it, or its batch halts. */
    bool goes_alone;
    bool was_in_crash; /* see core/suspect.h */
};

typedef struct Queue {
    List shares;
    int64_t size;
    int64_t isolated; /* among those, the jobs in isolated lanes */
    int64_t waiting;  /* jobs that are not in it yet */
} Queue;

static inline Pool *job_pool(const Job *job) {
    return job->lane->share->pool;
}

static inline User *job_user(const Job *job) {
    return job->lane->share->user;
}

/* Finds the lane or makes it, and returns a reference. Takes `needs`. */
Lane *pool_lane(Pool *pool, User *user, Needs needs, bool payloads, bool isolated);
void lane_unref(Lane **lane);
void queue_free(Queue *queue);

void queue_add(Job *job);
void queue_remove(Job *job);

/* Higher priority first, and then in order of arrival. */
int job_compare_turns(const Job *a, const Job *b);

Job *lane_after(const Job *job);

static inline Job *lane_first(const Lane *lane) {
    return lane->head;
}

static inline bool lane_is_parked(const Lane *lane) {
    return lane->set && lane->set != &lane->share->ready;
}

/* The lane must have a job. */
void lane_park(Lane *lane, const Resource *lacked);
void share_unpark_all(Share *share);

/* With NULL, the first. */
Lane *lane_set_next(const LaneSet *set, const Lane *after);

#define FOR_EACH_LANE(lane, set)                                                                             \
    for (Lane *lane = lane_set_next(set, NULL); lane; lane = lane_set_next(set, lane))

/* When the job that has been queued longest came, or NEVER. */
Usec queue_oldest(const Queue *queue);

/* The oldest of the share's lowest-priority jobs, or NULL. */
Job *share_least_wanted(const Share *share);

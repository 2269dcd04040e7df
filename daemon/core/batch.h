/* A batch that halts at its first failure, for as long as it has unfinished jobs or can get more.
 *
 * When it halts, its unstarted jobs are cancelled, and its running ones finish but are not tried again. A job
 * that is retried by hand afterwards gets a new LiveBatch with the same id, which has not halted. */
#pragma once

#include "core/queue.h"
#include "core/record.h"

struct LiveBatch {
    BatchId id;
    Pool *pool;
    int64_t references;
    bool halted;
    IdSet jobs; /* the unfinished ones; after the halt, those that are still to be cancelled */

    TreeNode by_id;    /* until it halts */
    ListNode in_halts; /* from then on, while it has `jobs` */
};

/* Finds it or makes it, and returns a reference. */
LiveBatch *scheduler_batch(Scheduler *scheduler, BatchId id, Pool *pool);
void live_batch_unref(Scheduler *scheduler, LiveBatch **batch);

/* An event, for a failure that the scheduler has not seen, as at start-up. */
void scheduler_halt_batch(Scheduler *scheduler, BatchId id, Pool *pool);

static inline bool job_is_halted(const Job *job) {
    return job->batch && job->batch->halted;
}

/* For the rest of the core. */
int live_batch_compare(const TreeNode *a, const TreeNode *b);
void live_batch_add(Scheduler *scheduler, LiveBatch *batch, Job *job);
void live_batch_remove(Scheduler *scheduler, Job *job);
void live_batch_note_failure(Scheduler *scheduler, const Job *job);
Usec halts_advance(Scheduler *scheduler); /* returns when to call again */

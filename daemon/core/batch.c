/* Keeps the batches that halt at a failure, and their sets of jobs. The halt itself is in core/cancel.c. */
#include "core/batch.h"

#include "core/model.h"

int live_batch_compare(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, LiveBatch, by_id)->id, container_of(b, LiveBatch, by_id)->id);
}

LiveBatch *live_batch_find(const Scheduler *scheduler, BatchId id) {
    LiveBatch *batch =
        container_of_or_null(tree_from(&scheduler->batches, &(LiveBatch){id}.by_id), LiveBatch, by_id);

    return batch && batch->id == id ? batch : nullptr;
}

LiveBatch *scheduler_batch(Scheduler *scheduler, BatchId id) {
    LiveBatch *batch = live_batch_find(scheduler, id);

    if (!batch) {
        batch = NEW(LiveBatch);
        *batch =
            (LiveBatch){id, .halts = true, .cancellation = {&batch->jobs, STATES_UNFINISHED, STOP_HALTED}};
        tree_insert(&scheduler->batches, &batch->by_id);
    }
    batch->references++;
    return batch;
}

void admission_limit_map(Admission *admission, BatchId id, int64_t max) {
    if (max == 0)
        return;
    if (!admission->batch) {
        admission->batch = NEW(LiveBatch);
        *admission->batch = (LiveBatch){id, .references = 1};
    }

    UserQueue *user_queue = admission->subqueue->user_queue;
    if (!admission->batch->limit)
        admission->batch->limit = user_map_limit(user_queue->user, id, max);
    map_limit_queue(admission->batch->limit, user_queue); /* core/deadlock.c looks for that */
}

void live_batch_unref(Scheduler *scheduler, LiveBatch **batch) {
    LiveBatch *unused = TAKE(*batch);

    if (!unused || --unused->references > 0)
        return;
    if (unused->halts && !unused->halted)
        tree_remove(&scheduler->batches, &unused->by_id);
    map_limit_unref(&unused->limit);
    idset_free(&unused->jobs);
    free(unused);
}

void live_batch_add(Scheduler *scheduler, LiveBatch *batch, Job *job) {
    job->batch = batch;
    batch->references++;
    if (batch->halts)
        idset_add(&batch->jobs, job->id);
    if (batch->halted && batch->jobs.size == 1)
        list_append(&scheduler->cancellations, &batch->cancellation.in_scheduler);
}

void live_batch_remove(Scheduler *scheduler, Job *job) {
    LiveBatch *batch = job->batch;

    if (batch && idset_contains(&batch->jobs, job->id)) {
        idset_remove(&batch->jobs, job->id);
        if (batch->halted && batch->jobs.size == 0)
            list_remove(&scheduler->cancellations, &batch->cancellation.in_scheduler);
    }
    live_batch_unref(scheduler, &job->batch);
}

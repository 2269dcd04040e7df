#include "core/batch.h"

#include "core/scheduler.h"

int live_batch_compare(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, LiveBatch, by_id)->id, container_of(b, LiveBatch, by_id)->id);
}

static LiveBatch *find_batch(const Scheduler *scheduler, BatchId id) {
    LiveBatch *batch =
        container_of_or_null(tree_from(&scheduler->batches, &(LiveBatch){id}.by_id), LiveBatch, by_id);

    return batch && batch->id == id ? batch : NULL;
}

LiveBatch *scheduler_batch(Scheduler *scheduler, BatchId id, Pool *pool) {
    LiveBatch *batch = find_batch(scheduler, id);

    if (!batch) {
        batch = NEW(LiveBatch);
        *batch = (LiveBatch){id, pool};
        tree_insert(&scheduler->batches, &batch->by_id);
    }
    batch->references++;
    return batch;
}

void live_batch_unref(Scheduler *scheduler, LiveBatch **batch) {
    LiveBatch *unused = TAKE(*batch);

    if (!unused || --unused->references > 0)
        return;
    if (!unused->halted)
        tree_remove(&scheduler->batches, &unused->by_id);
    idset_free(&unused->jobs);
    free(unused);
}

void live_batch_add(Scheduler *scheduler, LiveBatch *batch, Job *job) {
    job->batch = batch;
    batch->references++;
    idset_add(&batch->jobs, job->id);
    if (batch->halted && batch->jobs.size == 1)
        list_append(&scheduler->halts, &batch->in_halts);
}

void live_batch_remove(Scheduler *scheduler, Job *job) {
    LiveBatch *batch = job->batch;

    if (batch && idset_contains(&batch->jobs, job->id)) {
        idset_remove(&batch->jobs, job->id);
        if (batch->halted && batch->jobs.size == 0)
            list_remove(&scheduler->halts, &batch->in_halts);
    }
    live_batch_unref(scheduler, &job->batch);
}

/* A payload that a crash interrupts is still owed its attempt, so only a command is marked. */
static void spare_running_jobs(Scheduler *scheduler, LiveBatch *batch) {
    pool_take_back_reserved(scheduler, batch->pool);
    FOR_EACH_ATTEMPT(attempt, batch->pool) {
        if (attempt->job->batch != batch)
            continue;
        idset_remove(&batch->jobs, attempt->job->id);
        if (!attempt->job->subqueue->payloads)
            scheduler_emit(scheduler,
                           (Action){ACTION_RECORD_STOP, .job = attempt->job->id, .stop_reason = STOP_HALTED});
    }
}

void scheduler_halt_batch(Scheduler *scheduler, BatchId id, Pool *pool) {
    LiveBatch *batch = scheduler_batch(scheduler, id, pool);

    spare_running_jobs(scheduler, batch);
    tree_remove(&scheduler->batches, &batch->by_id);
    batch->halted = true;
    if (batch->jobs.size > 0)
        list_append(&scheduler->halts, &batch->in_halts);
    scheduler_emit(scheduler, (Action){ACTION_HALT_BATCH, .batch = batch});
}

void live_batch_note_failure(Scheduler *scheduler, const Job *job) {
    if (job->batch && find_batch(scheduler, job->batch->id))
        scheduler_halt_batch(scheduler, job->batch->id, job->batch->pool);
}

Usec halts_advance(Scheduler *scheduler) {
    for (const LiveBatch *batch; (batch = LIST_FIRST(&scheduler->halts, LiveBatch, in_halts));) {
        if (!scheduler_take_step(scheduler))
            return scheduler->now + 1;
        scheduler_cancel(scheduler, scheduler_find_job(scheduler, idset_from(&batch->jobs, 1)), STOP_HALTED);
    }
    return NEVER;
}

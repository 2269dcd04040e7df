/* Finds ended jobs and the dependents that were skipped because of them, and marks them as queued. */
#include "store/requeue.h"

#include "store/batches.h"
#include "store/dependencies.h"
#include "store/duplicates.h"
#include "store/hooks.h"
#include "store/labels.h"
#include "store/spans.h"

/* A step is small enough that its commit, and then the main thread, need only a few milliseconds. */
constexpr int64_t SPANS_A_STEP = 400;
constexpr int64_t JOBS_A_STEP = 8192;

void ended_span_free(EndedSpan *span) {
    batch_unref(&span->batch);
    free(span);
}

void ended_spans_free(List *spans) {
    for (EndedSpan *span; (span = LIST_POP(spans, EndedSpan, node));)
        ended_span_free(span);
}

static void want_skipped_jobs(Database *db, Requeue *requeue, BatchId batch) {
    AUTO_QUERY Query row =
        db_query(db,
                 "SELECT j.id, j.size FROM batches b CROSS JOIN jobs j ON j.id BETWEEN first_job AND last_job"
                 " WHERE b.id = ?1 AND j.batch = ?1 AND j.state = ?2",
                 sql_integer(batch), sql_integer(JOB_SKIPPED));

    while (query_next(&row))
        idset_add_range(&requeue->wanted, row_span(&row));
}

static void preview_changes(Database *db, EndedSpan *span, const JobChanges *changes) {
    Batch *edited = batch_load_copy(db, span->batch->id, span->batch->edit);

    if (edited)
        batch_apply_changes(edited, &changes->options);
    batch_unref(&span->batch);
    span->batch = edited;
    span->due = changes->sets_due ? changes->due : span->due;
    span->is_edited = true;
}

/* Returns the ids that it has looked at. */
static IdRange find_next(Database *db, Requeue *requeue, IdRange wanted) {
    AUTO_QUERY Query row = db_query(
        db,
        "SELECT id, size, state, batch, edit, priority, iif(attempts = 0, due, 0), due_is_fixed, outcome FROM jobs WHERE id >= ?",
        sql_integer(wanted.first));
    IdRange ids = query_next(&row) ? idrange_overlap(row_span(&row), wanted) : (IdRange){1, 0};

    if (ids.first > ids.last)
        return wanted;

    /* A span is either changed whole, or not at all. */
    const IdRange *changed = requeue->changes ? idset_range_from(requeue->to_change, ids.first) : nullptr;
    if (changed)
        ids.last = MIN(ids.last, changed->first <= ids.first ? changed->last : changed->first - 1);
    if (!state_in((JobState)row_integer(&row),
                  (requeue->states | STATE_BIT(JOB_SKIPPED)) & ~STATES_UNFINISHED))
        return ids;

    EndedSpan *span = NEW(EndedSpan);
    *span = (EndedSpan){.ids = ids, .batch = row_batch(&row)};
    span->priority = (int32_t)row_integer(&row);
    span->due.time = row_integer(&row);
    span->due.is_fixed = row_integer(&row);
    span->sequence = row_integer(&row);
    if (requeue->changes && span->batch && idset_contains(requeue->to_change, ids.first))
        preview_changes(db, span, requeue->changes);
    list_append(&requeue->spans, &span->node);
    return ids;
}

static void note_label_dependents(Database *db, Requeue *requeue) {
    BatchId last = 0;

    LIST_FOR_EACH(EndedSpan, span, &requeue->spans, node) {
        if (!span->batch || span->batch->id == last)
            continue;
        last = span->batch->id;

        AUTO_IDSET IdSet dependents = label_dependents_of(db, last);
        FOR_EACH_RANGE(range, &dependents)
            idset_add_range(&requeue->batches_for_next_pass, *range);
    }
}

void requeue_plan_next_pass(Requeue *requeue) {
    if (requeue->next || requeue->batches_for_next_pass.size == 0)
        return;
    idset_free(&requeue->wanted);
    idset_free(&requeue->batches);
    requeue->batches = TAKE(requeue->batches_for_next_pass);
    requeue->states = 0;
    requeue->next = 1;
}

/* A job has a higher id than the jobs that it names as dependencies, so one pass finds all of those. */
static void find_ended(Database *db, StoreRequest *request) {
    Requeue *requeue = container_of(request, Requeue, request);
    AUTO_IDSET IdSet seen = {};

    ended_spans_free(&requeue->spans);
    requeue->next = requeue->from;
    if (requeue->from == 1)
        FOR_EACH_ID(batch, &requeue->batches)
            want_skipped_jobs(db, requeue, batch);
    for (int64_t spans = 0, jobs = 0; requeue->next && spans < SPANS_A_STEP && jobs < JOBS_A_STEP; spans++) {
        const IdRange *range = idset_range_from(&requeue->wanted, requeue->next);
        IdRange ids = range ? find_next(db, requeue, (IdRange){MAX(range->first, requeue->next), range->last})
                            : (IdRange){0, -1};
        AUTO_IDSET IdSet dependents = dependents_of(db, ids);
        FOR_EACH_ID(batch, &dependents)
            if (!idset_contains(&seen, batch)) {
                idset_add(&seen, batch);
                want_skipped_jobs(db, requeue, batch);
            }
        requeue->next = ids.last + 1;
        jobs += idrange_size(ids);
    }
    note_label_dependents(db, requeue);
}

void store_find_ended(Store *store, Requeue *requeue, StoreDone done) {
    store_write(store, &requeue->request, (StoreRequest){.apply = find_ended, .done = done});
}

/* Another call may have retried or removed some of the span's jobs since they were found. Then the whole
 * span is left alone. */
static bool is_as_found(Database *db, const EndedSpan *span) {
    return db_integer(db, "SELECT size FROM jobs WHERE id = ? AND outcome = ?", sql_integer(span->ids.last),
                      sql_integer(span->sequence)) == idrange_size(span->ids);
}

/* The name stays with the pool that the batch was submitted to. */
static bool has_unfinished_namesake(Database *db, BatchId id) {
    CLEANUP(batch_unref) Batch *batch = batch_load(db, id);

    return batch && duplicate_unfinished_namesake(db, batch);
}

static void requeue_span(Database *db, const EndedSpan *span, const JobChanges *changes) {
    hooks_count_span(db, span->ids.last, -1);
    db_run(
        db,
        "UPDATE jobs SET state = ?, previous = outcome, outcome = NULL, started = NULL,"
        " due = iif(attempts = 0, due, NULL), attempts_before = attempts, doomed = 0, paused = 0 WHERE id = ?",
        sql_integer(JOB_QUEUED), sql_integer(span->ids.last));
    if (span->is_edited)
        edit_spans(db, span->ids, changes);
}

static void requeue_spans(Database *db, StoreRequest *request) {
    Requeue *requeue = container_of(request, Requeue, request);
    BatchId checked = 0;
    JobId failed_dependency = 0;
    bool has_namesake = false;

    LIST_FOR_EACH(EndedSpan, span, &requeue->spans, node) {
        const Batch *batch = span->batch;
        if (checked != batch->id) {
            failed_dependency = batch_has_dependencies(batch) ? dependencies_first_broken(db, batch->id) : 0;
            failed_dependency = failed_dependency ? failed_dependency : labels_first_broken(db, batch);
            has_namesake = batch->unique && has_unfinished_namesake(db, batch->id);
        }
        checked = batch->id;
        span->failed_dependency = failed_dependency;
        span->has_namesake = has_namesake;
        spans_isolate(db, span->ids);
        span->requeued = !failed_dependency && !has_namesake && is_as_found(db, span);
        if (span->requeued)
            requeue_span(db, span, requeue->changes);
    }
}

void store_requeue(Store *store, Requeue *requeue, StoreDone done) {
    store_write(store, &requeue->request, (StoreRequest){.apply = requeue_spans, .done = done});
}

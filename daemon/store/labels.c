/* Reads and writes the table `label_dependencies`, and finds the state of a label's jobs. */
#include "store/labels.h"

static void insert_words(Database *db, const Batch *batch, const Words *labels, bool needs_success) {
    FOR_EACH_WORD(label, labels)
        db_run(
            db,
            "INSERT INTO label_dependencies (batch, label, uid, needs_success, broken) VALUES (?, ?, ?, ?, 0)",
            sql_integer(batch->id), sql_text(label), sql_integer(batch->owner.uid),
            sql_integer(needs_success));
}

void labels_insert(Database *db, const Batch *batch) {
    insert_words(db, batch, &batch->after_labels, true);
    insert_words(db, batch, &batch->after_any_labels, false);
}

void labels_load(Database *db, Batch *batch) {
    AUTO_QUERY Query row = db_query(db, "SELECT needs_success, label FROM label_dependencies WHERE batch = ?",
                                    sql_integer(batch->id));

    while (query_next(&row)) {
        Words *labels = row_integer(&row) ? &batch->after_labels : &batch->after_any_labels;
        words_add(labels, row_text(&row));
    }
}

static JobId find_cause(Database *db, LabelDependency dependency) {
    return db_integer(
        db,
        "SELECT broken FROM label_dependencies WHERE batch = ?3 AND label = ?1 AND broken"
        " UNION ALL SELECT j.id - j.size + 1 FROM batches b CROSS JOIN jobs j INDEXED BY unsuccessful_jobs"
        "   WHERE label = ?1 AND uid = ?2 AND b.id < ?3 AND j.batch = b.id AND j.state > 3"
        " UNION ALL SELECT ?4 FROM batches WHERE label = ?1 AND uid = ?2 AND id < ?3 AND input >= ?5"
        " LIMIT 1",
        sql_text(dependency.label), sql_integer(dependency.owner), sql_integer(dependency.dependent),
        sql_integer(CAUSE_CUT_SHORT), sql_integer(INPUT_CUT_SHORT));
}

JobId labels_first_broken(Database *db, const Batch *batch) {
    FOR_EACH_WORD(label, &batch->after_labels) {
        JobId cause = find_cause(db, (LabelDependency){batch->id, batch->owner.uid, label});
        if (cause)
            return cause;
    }
    return 0;
}

static void find_unfinished(Database *db, const IdSet *batches, IdRange bounds, IdSet *jobs) {
    AUTO_QUERY Query row = db_query(
        db,
        "SELECT id, size, batch FROM jobs INDEXED BY unfinished_jobs WHERE outcome IS NULL AND id BETWEEN ? AND ? ORDER BY id",
        sql_integer(bounds.first), sql_integer(bounds.last));

    while (query_next(&row)) {
        IdRange ids = row_span(&row);
        if (idset_contains(batches, row_integer(&row)))
            idset_add_range(jobs, ids);
    }
}

static void check_label(Database *db, StoreRequest *request) {
    CheckLabel *check = container_of(request, CheckLabel, request);
    LabelDependency dependency = check->dependency;
    LabelState *state = &check->state;
    AUTO_IDSET IdSet batches = {};
    IdRange bounds = {ID_MAX, 0};
    AUTO_QUERY Query row =
        db_query(db,
                 "SELECT id, input, first_job, last_job FROM batches"
                 " WHERE label = ? AND uid = ? AND id < ? AND (removed < size OR input = ?) ORDER BY id",
                 sql_text(dependency.label), sql_integer(dependency.owner), sql_integer(dependency.dependent),
                 sql_integer(INPUT_OPEN));

    label_state_free(state);
    while (query_next(&row)) {
        BatchId batch = row_integer(&row);
        idset_add(&batches, batch);
        if (row_integer(&row) == INPUT_OPEN)
            idset_add(&state->open_batches, batch);

        JobId first = row_optional(&row, ID_MAX), last = row_integer(&row);
        bounds = (IdRange){MIN(bounds.first, first), MAX(bounds.last, last)};
    }
    state->exists = batches.size > 0;
    state->broken_by = dependency.needs_success ? find_cause(db, dependency) : 0;
    find_unfinished(db, &batches, bounds, &state->unfinished);
}

void store_check_label(Store *store, CheckLabel *check, StoreDone done) {
    store_write(store, &check->request,
                (StoreRequest){.apply = check_label, .done = done, .retries_forever = true});
}

IdSet label_dependents_of(Database *db, BatchId batch) {
    AUTO_QUERY Query row =
        db_query(db,
                 "SELECT d.batch FROM batches b CROSS JOIN label_dependencies d USING (uid, label)"
                 " WHERE b.id = ?1 AND d.batch > ?1 ORDER BY d.batch",
                 sql_integer(batch));
    IdSet dependents = {};

    while (query_next(&row))
        idset_add(&dependents, row_integer(&row));
    return dependents;
}

void label_dependents_break(Database *db, BatchId batch, JobId cause) {
    db_run(
        db,
        "UPDATE label_dependencies SET broken = ?2"
        " WHERE (uid, label) = (SELECT uid, label FROM batches WHERE id = ?1) AND batch > ?1 AND NOT broken",
        sql_integer(batch), sql_integer(cause));
}

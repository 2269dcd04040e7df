/* Reads and writes the table `batches`. A user's batches that have the same environment share one copy of
 * it. */
#include "store/batches.h"

#include <inttypes.h>

#include "store/dependencies.h"
#include "store/edits.h"
#include "store/hooks.h"
#include "store/labels.h"
#include "store/usage.h"

static int64_t environment_id(Database *db, const Batch *batch) {
    const Words *variables = &batch->environment;
    Value hash = sql_integer((int64_t)(buffer_hash(&variables->bytes) >> 1)),
          owner = sql_integer(batch->owner.uid);
    int64_t id = db_integer(db, "SELECT id FROM environments WHERE hash = ? AND uid = ? AND variables = ?",
                            hash, owner, sql_buffer(&variables->bytes));

    if (id)
        return id;
    usage_change(db, (Usage){batch->owner.uid, .commands = (int64_t)variables->bytes.size});
    db_run(db, "INSERT INTO environments (hash, uid, variables) VALUES (?, ?, ?)", hash, owner,
           sql_buffer(&variables->bytes));
    return sqlite3_last_insert_rowid(db->connection);
}

static Batch **cache_slot(Database *db, BatchId id, int64_t edit) {
    return &db->batches[(size_t)(id + 5 * edit) % COUNT_OF(db->batches)];
}

static void remember(Database *db, Batch *batch) {
    Batch **slot = cache_slot(db, batch->id, batch->edit);

    batch_unref(slot);
    *slot = batch_ref(batch);
}

void batch_insert(Database *db, Batch *batch) {
    int64_t bytes = (int64_t)(batch_size(batch) - batch->environment.bytes.size);
    int64_t environment = environment_id(db, batch);

    db_run(
        db,
        "INSERT INTO batches (input, size, outcomes_after, id, pool, label, kind, uid, gid, groups, environment,"
        "  shell, umask, directory, words, timeout, needs, payloads, retries, halts, has_dependencies, colsep,"
        "  output, key, unique_name, bytes, digests_values, group_name, nonce, coalesce_name,"
        "  replace_text, bundled, max_running, on_end, limits_of, variables, uids, attempts_elsewhere)"
        " VALUES (0, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        sql_integer(db->last_sequence), sql_integer(batch->id), sql_text(batch->pool), sql_text(batch->label),
        sql_integer(batch->mode), sql_integer(batch->owner.uid), sql_integer(batch->owner.gid),
        sql_slice(ARRAY_BYTES(&batch->owner.groups)), sql_integer(environment), sql_integer(batch->shell),
        sql_integer(batch->umask), sql_slice(slice_of_text(batch->directory)),
        sql_buffer(&batch->words.bytes), sql_optional(batch->timeout, NEVER), sql_buffer(&batch->needs.bytes),
        sql_integer(batch->kind), sql_optional(batch->retries, POOLS_RETRIES), sql_integer(batch->halts),
        sql_integer(batch_has_dependencies(batch)), sql_text(batch->colsep), sql_bytes(batch->output),
        sql_text(batch->key), sql_text(batch->unique), sql_integer(bytes), sql_integer(batch->digests_values),
        sql_text(batch->group), sql_integer((int64_t)batch->nonce), sql_text(batch->coalesce),
        sql_text(batch->replace), sql_integer(batch->bundled), sql_integer(batch->max_running),
        sql_bytes(batch->on_end), sql_text(batch->limits_of), sql_buffer(&batch->variables.bytes),
        sql_buffer(&batch->uids.bytes), sql_integer(batch->attempts_elsewhere));
    dependencies_insert(db, batch);
    labels_insert(db, batch);
    hooks_insert(db, batch);
    remember(db, batch);
    usage_change(db, (Usage){batch->owner.uid, .commands = bytes});
}

static void read_columns(Query *row, Batch *batch) {
    batch->pool = xstrdup(row_text(row));
    batch->label = xstrdup(row_text(row));
    batch->mode = (BatchMode)row_integer(row);
    batch->owner.uid = (uid_t)row_integer(row);
    batch->owner.gid = (gid_t)row_integer(row);
    ARRAY_ADD_BYTES(&batch->owner.groups, row_slice(row));
    batch->shell = row_integer(row);
    batch->umask = (mode_t)row_integer(row);
    batch->directory = xstrdup(row_text(row));
    row_buffer(row, &batch->words.bytes);
    batch->timeout = row_optional(row, NEVER);
    row_buffer(row, &batch->needs.bytes);
    batch->kind = row_kind(row);
    batch->retries = (int)row_optional(row, POOLS_RETRIES);
    batch->halts = row_integer(row);
    batch->colsep = xstrdup(row_text(row));
    batch->output = xstrdup(row_text(row));
    batch->key = xstrdup(row_text(row));
    batch->unique = xstrdup(row_text(row));
    batch->digests_values = row_integer(row);
    batch->group = xstrdup(row_text(row));
    batch->nonce = (uint64_t)row_integer(row);
    batch->coalesce = xstrdup(row_text(row));
    batch->replace = xstrdup(row_text(row));
    batch->is_before_0_4 = row_integer(row);
    batch->bundled = row_integer(row);
    batch->max_running = (int)row_integer(row);
    batch->on_end = xstrdup(row_text(row));
    batch->limits_of = xstrdup(row_text(row));
    row_buffer(row, &batch->variables.bytes);
    row_buffer(row, &batch->uids.bytes);
    batch->attempts_elsewhere = (int)row_integer(row);
}

Batch *batch_load_copy(Database *db, BatchId id, int64_t edit) {
    AUTO_QUERY Query row = db_query(
        db,
        "SELECT pool, label, kind, uid, gid, groups, shell, umask, directory, words, timeout, needs,"
        "  payloads, retries, halts, colsep, output, key, unique_name, digests_values, group_name, nonce, coalesce_name,"
        "  replace_text, is_before_0_4, bundled, max_running, on_end, limits_of, variables, uids,"
        "  attempts_elsewhere, has_dependencies,"
        "  CASE WHEN ?2 THEN (SELECT e.variables FROM environments e WHERE e.id = environment) END"
        " FROM batches WHERE id = ?1",
        sql_integer(id), sql_integer(db->loads_environments));

    if (!query_next(&row)) {
        db_fail(db, SQLITE_CORRUPT, "batch %" PRId64 " is missing from the store", id);
        return nullptr;
    }

    Batch *batch = batch_new();
    batch->id = id;
    read_columns(&row, batch);
    if (row_integer(&row)) {
        dependencies_load(db, batch);
        labels_load(db, batch);
    }
    row_buffer(&row, &batch->environment.bytes);
    if (edit)
        edit_load(db, edit, batch);
    return batch;
}

Batch *batch_load_edited(Database *db, BatchId id, int64_t edit) {
    Batch *batch = *cache_slot(db, id, edit);

    if (batch && batch->id == id && batch->edit == edit)
        return batch_ref(batch);
    batch = batch_load_copy(db, id, edit);
    if (batch && !db->error)
        remember(db, batch);
    return batch;
}

Batch *row_batch(Query *row) {
    BatchId id = row_integer(row);

    return batch_load_edited(row->db, id, row_integer(row));
}

Batch *batch_load(Database *db, BatchId id) {
    return batch_load_edited(db, id, 0);
}

/* Subtracts from a user's usage. The query's first two columns are the user and a number of bytes. Returns
 * whether the query had a row. */
static bool refund(Query *row) {
    if (!query_next(row))
        return false;

    Usage change = {(uid_t)row_integer(row)};
    change.commands = -row_integer(row);
    usage_change(row->db, change);
    return true;
}

void batch_delete(Database *db, BatchId id) {
    Query row =
        db_query(db, "SELECT uid, bytes, environment, input FROM batches WHERE id = ?", sql_integer(id));
    Value environment = sql_integer(refund(&row) ? row_integer(&row) : 0);
    bool was_cut_short = row_integer(&row) >= INPUT_CUT_SHORT;

    query_end(&row);
    if (was_cut_short)
        label_dependents_break(db, id, CAUSE_CUT_SHORT);
    db_run(db, "DELETE FROM label_dependencies WHERE batch = ?", sql_integer(id));
    db_run(db, "DELETE FROM batches WHERE id = ?", sql_integer(id));
    db_run(db, "DELETE FROM hooks WHERE batch = ?", sql_integer(id));
    db_run(db, "DELETE FROM dependencies WHERE batch = ?", sql_integer(id));

    row = db_query(db,
                   "SELECT uid, length(variables) FROM environments"
                   " WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM batches WHERE environment = ?1)",
                   environment);
    bool is_unused = refund(&row);
    query_end(&row);
    if (is_unused)
        db_run(db, "DELETE FROM environments WHERE id = ?", environment);
}

bool batch_has_unfinished_jobs(Database *db, BatchId id) {
    return db_integer(
        db,
        "SELECT 1 FROM batches b CROSS JOIN jobs j INDEXED BY unfinished_jobs"
        " WHERE b.id = ?1 AND j.id BETWEEN first_job AND last_job AND j.outcome IS NULL AND j.batch = ?1",
        sql_integer(id));
}

/* Reads and writes the table `edits`, and the columns of `jobs` that an edit sets. */
#include "store/edits.h"

#include "store/spans.h"

/* Only so many of the latest edits are searched for one that is the same. */
#define REUSED_MAX "16"

/* The edit ?5, or none if there is no such row, with the changes ?1 to ?4. */
#define MERGED                                                                                               \
    "SELECT ifnull(?1, pool), ifnull(?2, needs), ifnull(?3, timeout), ifnull(?4, retries)"                   \
    " FROM (SELECT 1) LEFT JOIN edits ON id = ?5"

static int64_t edit_after(Database *db, int64_t former, const OptionChanges *changes) {
    Value pool = sql_text(changes->pool),
          needs = changes->needs ? sql_buffer(&changes->needs->bytes) : sql_null(),
          timeout = sql_optional(changes->timeout, 0), retries = sql_optional(changes->retries, RETRIES_KEPT);
    int64_t id = db_integer(db,
                            "SELECT id FROM (SELECT * FROM edits ORDER BY id DESC LIMIT " REUSED_MAX ")"
                            " WHERE (pool, needs, timeout, retries) IS (" MERGED ")",
                            pool, needs, timeout, retries, sql_integer(former));

    if (id)
        return id;
    db_run(db, "INSERT INTO edits (pool, needs, timeout, retries) " MERGED, pool, needs, timeout, retries,
           sql_integer(former));
    return sqlite3_last_insert_rowid(db->connection);
}

void edit_release(Database *db, int64_t edit) {
    if (edit)
        db_run(db, "DELETE FROM edits WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM jobs WHERE edit = ?1)",
               sql_integer(edit));
}

static void change_options(Database *db, IdRange spans, const OptionChanges *changes) {
    Value first = sql_integer(spans.first), last = sql_integer(spans.last);
    Query row = db_query(db, "SELECT DISTINCT edit FROM jobs WHERE id BETWEEN ? AND ?", first, last);
    ARRAY_OF(int64_t) formers = {};

    while (query_next(&row))
        ARRAY_ADD(&formers, row_integer(&row));
    query_end(&row);
    ARRAY_FOR_EACH(former, &formers) {
        db_run(db, "UPDATE jobs SET edit = ? WHERE id BETWEEN ? AND ? AND ifnull(edit, 0) = ?",
               sql_integer(edit_after(db, *former, changes)), first, last, sql_integer(*former));
        edit_release(db, *former);
    }
    ARRAY_FREE(&formers);
}

void edit_spans(Database *db, IdRange spans, const JobChanges *changes) {
    Value first = sql_integer(spans.first), last = sql_integer(spans.last);

    if (!option_changes_are_empty(&changes->options))
        change_options(db, spans, &changes->options);
    if (changes->sets_due)
        db_run(db, "UPDATE jobs SET due = ?, due_is_fixed = 1 WHERE id BETWEEN ? AND ?",
               sql_optional(changes->due.time, 0), first, last);
    if (changes->sets_paused)
        db_run(db, "UPDATE jobs SET paused = ? WHERE id BETWEEN ? AND ?", sql_integer(changes->paused), first,
               last);
}

static void edit_jobs(Database *db, StoreRequest *request) {
    const EditJobs *edit = container_of(request, EditJobs, request);

    FOR_EACH_RANGE(range, &edit->ids) {
        spans_isolate(db, *range);
        edit_spans(db, *range, &edit->changes);
    }
}

void store_edit_jobs(Store *store, EditJobs *edit, StoreDone done) {
    store_write(store, &edit->request,
                (StoreRequest){.apply = edit_jobs, .done = done, .retries_forever = true});
}

void edit_load(Database *db, int64_t edit, Batch *batch) {
    AUTO_QUERY Query row =
        db_query(db, "SELECT pool, timeout, retries, needs IS NOT NULL, needs FROM edits WHERE id = ?",
                 sql_integer(edit));
    AUTO_WORDS Words needs = {};

    if (!query_next(&row)) {
        db_fail(db, SQLITE_CORRUPT, "the edit of a job is missing from the store");
        return;
    }

    OptionChanges changes = {.pool = row_text(&row)};
    changes.timeout = row_integer(&row);
    changes.retries = (int)row_optional(&row, RETRIES_KEPT);
    changes.needs = row_integer(&row) ? &needs : nullptr;
    row_buffer(&row, &needs.bytes);
    batch_apply_changes(batch, &changes);
    batch->edit = edit;
}

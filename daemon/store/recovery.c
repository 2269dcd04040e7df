/* Reads the stored state at start-up, and passes it to the callbacks in Recovery. */
#include "store/recovery.h"

#include <errno.h>

#include "base/log.h"
#include "store/batches.h"
#include "store/edits.h"
#include "store/hooks.h"
#include "store/spans.h"

static void find_spans(Database *db, Recovery *recovery) {
    AUTO_QUERY Query row = db_query(
        db,
        "SELECT j.id, j.size, j.state, j.priority, j.attempts, j.attempts - j.attempts_before, j.crashes, j.submitted, j.due, j.due_is_fixed, j.paused, j.edit, j.doomed, b.id, ifnull(e.pool, b.pool), b.uid, b.kind, b.payloads,"
        " b.halts, b.max_running, b.group_name, ifnull(e.needs, b.needs), b.has_dependencies"
        " FROM jobs j INDEXED BY unfinished_jobs CROSS JOIN batches b ON b.id = j.batch"
        " LEFT JOIN edits e ON e.id = j.edit WHERE j.outcome IS NULL");

    while (query_next(&row)) {
        UnfinishedSpan span = {.ids = row_span(&row)};
        span.state = (JobState)row_integer(&row);
        span.priority = (int32_t)row_integer(&row);
        span.attempts = (int)row_integer(&row);
        span.tries = (int)row_integer(&row);
        span.crashes = (int)row_integer(&row);
        span.submitted = row_integer(&row);
        span.due.time = row_integer(&row);
        span.due.is_fixed = row_integer(&row);
        span.is_paused = row_integer(&row);
        span.edit = row_integer(&row);
        span.stop_request = (StopRequest)row_integer(&row);
        span.batch = row_integer(&row);
        span.pool = row_text(&row);
        span.user = (uid_t)row_integer(&row);
        span.mode = (BatchMode)row_integer(&row);
        span.kind = row_kind(&row);
        span.halts = row_integer(&row);
        span.max_running = (int)row_integer(&row);
        span.group = row_text(&row);
        row_buffer(&row, &span.needs.bytes);
        if (row_integer(&row) || span.state == JOB_RUNNING || span.crashes > 0)
            span.whole = batch_load_edited(db, span.batch, span.edit);
        if (span.state == JOB_RUNNING && span.mode == BATCH_MAPPED) {
            span.item = span_item(db, span.ids.first);
            span.position =
                db_integer(db, "SELECT position FROM jobs WHERE id = ?", sql_integer(span.ids.first));
        }
        if (!db->error)
            recovery->found_span(recovery, &span);
        batch_unref(&span.whole);
        words_free(&span.needs);
    }
}

static void find_pools(Database *db, Recovery *recovery) {
    AUTO_QUERY Query row =
        db_query(db, "SELECT name, min_workers, max_workers, offset, paused, throttled_until FROM pools");

    while (query_next(&row)) {
        PoolChanges changes = {.name = row_text(&row)};
        changes.min_workers = row_integer(&row);
        changes.max_workers = row_integer(&row);
        changes.offset = row_integer(&row);
        changes.paused = row_integer(&row);
        changes.throttled_until = row_integer(&row);
        recovery->found_pool(recovery, &changes);
    }
}

static void find_starts(Database *db, Recovery *recovery) {
    AUTO_QUERY Query row = db_query(db, "SELECT pool, time, count FROM starts ORDER BY pool, time");

    while (query_next(&row)) {
        const char *pool = row_text(&row);
        Usec time = row_integer(&row);
        for (int64_t count = row_integer(&row); count > 0; count--)
            recovery->found_start(recovery, pool, time);
    }
}

static void find_usage(Database *db, Recovery *recovery) {
    AUTO_QUERY Query row = db_query(db, "SELECT uid, output, commands FROM users");

    while (query_next(&row)) {
        Usage usage = {.user = (uid_t)row_integer(&row)};
        usage.output = row_integer(&row);
        usage.commands = row_integer(&row);
        recovery->found_usage(recovery, usage);
    }
}

static void find_failures(Database *db, Recovery *recovery) {
    AUTO_QUERY Query row = db_query(
        db,
        "SELECT j.id, j.size, b.uid, " JOB_POOL ", o.ended FROM outcomes o INDEXED BY failures"
        " CROSS JOIN jobs j ON j.id BETWEEN o.job - o.size + 1 AND o.job AND j.outcome = o.sequence"
        " CROSS JOIN batches b ON b.id = j.batch WHERE o.state IN (4, 5) AND o.ended > ? ORDER BY o.ended",
        sql_integer(recovery->failed_since));

    while (query_next(&row)) {
        IdRange jobs = row_span(&row);
        uid_t owner = (uid_t)row_integer(&row);
        const char *pool = row_text(&row);
        recovery->found_failures(recovery, owner, pool, jobs, row_integer(&row));
    }
}

static void collect_ids(Query row, IdSet *ids) {
    while (query_next(&row))
        idset_add(ids, row_integer(&row));
    query_end(&row);
}

int store_recover(Store *store, Recovery *recovery) {
    Database *db = store_database(store);

    recovery->last_job =
        db_integer(db, "SELECT max(job, ifnull((SELECT max(id) FROM jobs), 0)) FROM highest");
    recovery->last_batch =
        db_integer(db, "SELECT max(batch, ifnull((SELECT max(id) FROM batches), 0)) FROM highest");
    db->last_sequence =
        db_integer(db, "SELECT max(sequence, ifnull((SELECT max(sequence) FROM outcomes), 0)) FROM highest");
    collect_ids(db_query(db,
                         "SELECT j.id FROM jobs j CROSS JOIN outcomes o ON o.sequence = j.outcome"
                         " WHERE j.state = 9 AND o.ended > ?",
                         sql_integer(recovery->interrupted_since)),
                &recovery->interrupted);
    collect_ids(db_query(db, "SELECT id FROM batches WHERE input = 1"), &recovery->open_batches);
    recovery->crashes = db_integer(db, "SELECT crashes FROM daemon");
    find_usage(db, recovery);
    find_pools(db, recovery);
    find_starts(db, recovery);
    find_failures(db, recovery);
    hooks_recover(db);
    pins_recover(db, recovery);
    find_spans(db, recovery);
    db_forget_items(db);
    return db->error ? log_failure(-EIO, "cannot read the store: %s", db->message) : 0;
}

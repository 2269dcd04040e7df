/* Writes, reads and deletes the rows of the table `logs`. */
#include "store/logs.h"

#include "base/text.h"
#include "store/database.h"

constexpr size_t ROW_TEXT_MAX = 64 * KIB;

/* A step of a removal deletes about this many bytes. A row counts for more than its text. */
constexpr int64_t BYTES_A_STEP = 16 * MIB;
constexpr int64_t ROW_WEIGHT = 4 * KIB;

int64_t logs_size(Database *db, JobId job, int attempt) {
    return db_integer(db, "SELECT max(reach) FROM logs WHERE job = ? AND attempt = ?", sql_integer(job),
                      sql_integer(attempt));
}

static void append_log(Database *db, const LogAddition *addition) {
    int64_t reach = logs_size(db, addition->job, addition->attempt);

    for (Slice rest = slice_of(&addition->text); rest.size > 0;) {
        size_t size = utf8_cut(rest, ROW_TEXT_MAX);
        reach += (int64_t)size;
        db_run(db, "INSERT INTO logs (job, attempt, reach, text) VALUES (?, ?, ?, ?)",
               sql_integer(addition->job), sql_integer(addition->attempt), sql_integer(reach),
               sql_slice((Slice){rest.data, size}));
        rest = (Slice){rest.data + size, rest.size - size};
    }
    usage_change(db, (Usage){addition->owner, .output = (int64_t)addition->text.size});
}

static void append_logs(Database *db, StoreRequest *request) {
    const AppendLogs *append = container_of(request, AppendLogs, request);

    if (!append->was_shed)
        ARRAY_FOR_EACH(addition, &append->additions)
            append_log(db, addition);
}

static bool shed_logs(StoreRequest *request) {
    AppendLogs *append = container_of(request, AppendLogs, request);
    bool gives_way = !append->was_shed;

    append->was_shed = true;
    return gives_way;
}

void store_append_logs(Store *store, AppendLogs *append, StoreDone done) {
    store_write(store, &append->request,
                (StoreRequest){.apply = append_logs,
                               .shed = shed_logs,
                               .done = done,
                               .retries_forever = true,
                               .deferrable = true});
}

void logs_read(Database *db, JobId job, int attempt, int64_t offset, size_t enough, Buffer *into) {
    AUTO_QUERY Query row = db_query(
        db, "SELECT reach, text FROM logs WHERE job = ? AND attempt = ? AND reach > ? ORDER BY reach",
        sql_integer(job), sql_integer(attempt), sql_integer(offset));

    while (into->size < enough && query_next(&row)) {
        size_t past_offset = (size_t)(row_integer(&row) - offset);
        Slice text = row_slice(&row);
        size_t wanted = MIN(past_offset, text.size);
        buffer_add(into, text.data + text.size - wanted, wanted);
    }
}

void logs_discard(Database *db, IdRange jobs, uid_t owner) {
    db_run(db,
           "INSERT INTO discarded_logs (first_job, last_job, uid)"
           " SELECT ?1, ?2, ?3 WHERE EXISTS (SELECT 1 FROM logs WHERE job BETWEEN ?1 AND ?2)",
           sql_integer(jobs.first), sql_integer(jobs.last), sql_integer(owner));
}

/* Returns the weight of the row that it has deleted, or 0 if there is none left. */
static int64_t remove_a_row(Database *db) {
    Query row = db_query(db, "SELECT d.first_job, d.uid, l.rowid, length(l.text) FROM discarded_logs d"
                             " LEFT JOIN logs l ON l.job BETWEEN d.first_job AND d.last_job LIMIT 1");
    bool found = query_next(&row);
    int64_t first_job = row_integer(&row), owner = row_integer(&row), log_row = row_integer(&row),
            size = row_integer(&row);

    query_end(&row);
    if (!found)
        return 0;
    if (log_row)
        db_run(db, "DELETE FROM logs WHERE rowid = ?", sql_integer(log_row));
    else
        db_run(db, "DELETE FROM discarded_logs WHERE first_job = ?", sql_integer(first_job));
    usage_change(db, (Usage){(uid_t)owner, .output = -size});
    return ROW_WEIGHT + size;
}

bool logs_remove_discarded(Database *db) {
    int64_t left = BYTES_A_STEP;

    for (int64_t weight; left > 0 && (weight = remove_a_row(db));)
        left -= weight;
    return left <= 0;
}

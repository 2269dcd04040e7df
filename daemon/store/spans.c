/* Inserts and splits spans, and looks up a job's item. */
#include "store/spans.h"

#include <inttypes.h>

/* Splitting a span changes the first three columns, and copies the rest. */
#define SPAN_COLUMNS                                                                                         \
    "id, size, position, batch, state, priority, attempts, submitted, started, outcome, due, previous,"      \
    " attempts_before, doomed, crashes, edit, paused, due_is_fixed"

constexpr int SPAN_COLUMN_COUNT = 18;

void span_insert(Database *db, const NewSpan *span) {
    int64_t size = idrange_size(span->ids);

    db_run(
        db,
        "INSERT INTO jobs (id, size, position, batch, state, priority, attempts, submitted, due, due_is_fixed) VALUES (?, ?, ?, ?, ?, ?, 0, ?, ?, ?)",
        sql_integer(span->ids.last), sql_integer(size), sql_integer(span->first_position + size - 1),
        sql_integer(span->batch), sql_integer(JOB_QUEUED), sql_integer(span->priority),
        sql_integer(span->submitted), sql_optional(span->due.time, 0), sql_integer(span->due.is_fixed));
    if (span->words.size > 0)
        db_run(db, "INSERT INTO items (id, size, words) VALUES (?, ?, ?)", sql_integer(span->ids.last),
               sql_integer(size), sql_slice((Slice){span->words.data, span->words.size - 1}));
}

/* The row is copied through C, because an INSERT that selects from its own table builds a temporary table. */
static void split_after(Database *db, JobId id) {
    Value values[1 + SPAN_COLUMN_COUNT] = {{0}};
    Query row = db_query(db, "SELECT " SPAN_COLUMNS " FROM jobs WHERE id >= ?", sql_integer(id));
    bool found = query_next(&row);
    int64_t behind = found ? row_integer(&row) - id : 0, size = found ? row_integer(&row) : 0;

    if (behind == 0 || behind >= size) {
        query_end(&row);
        return;
    }
    values[1] = sql_integer(id);
    values[2] = sql_integer(size - behind);
    values[3] = sql_integer(row_integer(&row) - behind);
    for (size_t i = 4; i < COUNT_OF(values); i++)
        values[i] = sql_optional(row_optional(&row, INT64_MIN), INT64_MIN);
    query_end(&row);
    query_run(db_query_values(db,
                              "INSERT INTO jobs (" SPAN_COLUMNS
                              ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                              values, COUNT_OF(values)));
    db_run(db, "UPDATE jobs SET size = ? WHERE id = ?", sql_integer(behind), sql_integer(id + behind));
}

void spans_isolate(Database *db, IdRange range) {
    split_after(db, range.first - 1);
    split_after(db, range.last);
}

static void load_items(Database *db, ItemCursor *cursor, JobId id) {
    AUTO_QUERY Query row =
        db_query(db, "SELECT id - size + 1, id, words FROM items WHERE id >= ?", sql_integer(id));

    words_free(&cursor->words);
    *cursor = (ItemCursor){};
    if (!query_next(&row))
        return;
    cursor->at = row_integer(&row);
    cursor->last = row_integer(&row);
    row_buffer(&row, &cursor->words.bytes);
}

const char *span_item(Database *db, JobId id) {
    ItemCursor *cursor = &db->items;

    if (id < cursor->at || id > cursor->last)
        load_items(db, cursor, id);
    for (; cursor->at < id && cursor->offset < cursor->words.bytes.size; cursor->at++)
        cursor->offset += strlen(cursor->words.bytes.data + cursor->offset) + 1;
    if (cursor->at == id && cursor->offset <= cursor->words.bytes.size)
        return words_first(&cursor->words) + cursor->offset;
    db_fail(db, SQLITE_CORRUPT, "the item of job %" PRId64 " is missing from the store", id);
    return "";
}

char *span_large_item(Database *db, JobId id, size_t size) {
    AUTO_BUFFER Buffer start = {};
    sqlite3_blob *blob = nullptr;

    if ((id >= db->items.at && id <= db->items.last) ||
        !db_integer(db, "SELECT length(words) > ? FROM items WHERE id = ? AND size = 1",
                    sql_integer((int64_t)size), sql_integer(id)))
        return nullptr;

    int r = sqlite3_blob_open(db->connection, "main", "items", "words", id, 0, &blob);
    if (r == SQLITE_OK)
        r = sqlite3_blob_read(blob, buffer_reserve(&start, size), (int)size, 0);
    sqlite3_blob_close(blob);
    if (r == SQLITE_OK)
        buffer_resize(&start, size);
    else
        db_fail(db, r, "cannot read the item of job %" PRId64 ": %s", id, sqlite3_errstr(r));
    return xstrdup(buffer_text(&start));
}

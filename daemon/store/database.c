/* A thin wrapper around SQLite that caches prepared statements and remembers the first error. */
#include "store/database.h"

#include <errno.h>

#include "store/vfs.h"

constexpr int BUSY_TIMEOUT_MSEC = 2000;

void db_fail(Database *db, int error, const char *format, ...) {
    Buffer message = {};
    va_list arguments;

    if (db->error)
        return;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    if (error == SQLITE_NOTADB || (error & 0xff) == SQLITE_CORRUPT)
        buffer_add_text(&message, "; restore the store from a backup, or move it away to start with no jobs");
    db->error = error;
    db->message = buffer_release(&message);
}

static bool check(Database *db, int result) {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return true;
    /* sqlite3_system_errno() is not set when a commit fails. */
    int primary = result & 0xff, cause = errno;
    if ((primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN) && cause > 0)
        db_fail(db, result == SQLITE_IOERR_WRITE && cause == EDQUOT ? SQLITE_FULL : result, "%s: %s",
                sqlite3_errmsg(db->connection), strerrordesc_np(cause));
    else
        db_fail(db, result, "%s", sqlite3_errmsg(db->connection));
    return false;
}

void db_open(Database *db, const char *path, int flags) {
    errno = 0;
    if (check(db, sqlite3_open_v2(path, &db->connection, flags | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE,
                                  vfs_register())))
        sqlite3_busy_timeout(db->connection, BUSY_TIMEOUT_MSEC);
}

void db_close(Database *db) {
    for (size_t i = 0; i < COUNT_OF(db->statements); i++)
        sqlite3_finalize(db->statements[i].prepared);
    for (size_t i = 0; i < COUNT_OF(db->batches); i++)
        batch_unref(&db->batches[i]);
    sqlite3_close(db->connection);
    free(db->message);
    free(db->user_name);
    *db = (Database){};
}

void db_forget_items(Database *db) {
    words_free(&db->items.words);
    db->items = (ItemCursor){};
}

void db_execute_script(Database *db, const char *sql) {
    errno = 0;
    if (!db->error)
        check(db, sqlite3_exec(db->connection, sql, nullptr, nullptr, nullptr));
}

void db_checkpoint(Database *db) {
    errno = 0;
    check(db,
          sqlite3_wal_checkpoint_v2(db->connection, nullptr, SQLITE_CHECKPOINT_RESTART, nullptr, nullptr));
}

void db_rollback(Database *db) {
    if (!sqlite3_get_autocommit(db->connection))
        sqlite3_exec(db->connection, "ROLLBACK", nullptr, nullptr, nullptr);
    db->error = SQLITE_OK;
    free_and_clear(&db->message);

    /* The number of an edit that was rolled back may be given to another. */
    for (size_t i = 0; i < COUNT_OF(db->batches); i++)
        if (db->batches[i] && db->batches[i]->edit)
            batch_unref(&db->batches[i]);
}

static sqlite3_stmt *prepare(Database *db, const char *sql) {
    Statement *slot = db->statements;

    errno = 0;
    while (slot->sql && slot->sql != sql)
        if (++slot == db->statements + COUNT_OF(db->statements))
            abort();
    if (!slot->sql && check(db, sqlite3_prepare_v3(db->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                                   &slot->prepared, nullptr)))
        slot->sql = sql;
    return slot->prepared;
}

static int bind_value(sqlite3_stmt *statement, int index, Value value) {
    switch (value.type) {
    case VALUE_INTEGER:
        return sqlite3_bind_int64(statement, index, value.integer);
    case VALUE_TEXT:
        return sqlite3_bind_text64(statement, index, value.data, value.size, SQLITE_STATIC, SQLITE_UTF8);
    case VALUE_BLOB:
        return sqlite3_bind_blob64(statement, index, value.data, value.size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

Query db_query_values(Database *db, const char *sql, const Value *values, size_t count) {
    Query query = {.db = db, .statement = db->error ? nullptr : prepare(db, sql)};

    for (size_t index = 1; index < count && !db->error; index++)
        check(db, bind_value(query.statement, (int)index, values[index]));
    return query;
}

bool query_next(Query *query) {
    if (query->db->error)
        return false;
    query->column = errno = 0;
    int result = sqlite3_step(query->statement);
    return check(query->db, result) && result == SQLITE_ROW;
}

void query_end(Query *query) {
    sqlite3_reset(query->statement);
}

int query_run(Query query) {
    query_next(&query);
    query_end(&query);
    return query.db->error ? 0 : sqlite3_changes(query.db->connection);
}

int64_t query_scalar(Query query) {
    int64_t value = query_next(&query) ? row_integer(&query) : 0;

    query_end(&query);
    return value;
}

int64_t row_integer(Query *query) {
    return sqlite3_column_int64(query->statement, query->column++);
}

int64_t row_optional(Query *query, int64_t none) {
    bool null = sqlite3_column_type(query->statement, query->column) == SQLITE_NULL;
    int64_t value = row_integer(query);

    return null ? none : value;
}

const char *row_text(Query *query) {
    return (const char *)sqlite3_column_text(query->statement, query->column++);
}

JobKind row_kind(Query *query) {
    return (JobKind)(row_integer(query) != 0);
}

Slice row_slice(Query *query) {
    const char *data = sqlite3_column_blob(query->statement, query->column);

    return (Slice){data ? data : "", (size_t)sqlite3_column_bytes(query->statement, query->column++)};
}

void row_buffer(Query *query, Buffer *into) {
    Slice bytes = row_slice(query);

    buffer_add(into, bytes.data, bytes.size);
}

IdRange row_span(Query *query) {
    int64_t last = row_integer(query);

    return (IdRange){last - row_integer(query) + 1, last};
}

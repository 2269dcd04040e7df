/* One SQLite connection, used by one thread at a time.
 *
 * The first error sticks: later statements do nothing and return no rows until db_rollback(). So a
 * request is written as if nothing failed, and whoever ends the transaction checks once. */
#pragma once

#include <sqlite3.h>

#include "core/record.h"

typedef struct Statement {
    const char *sql;
    sqlite3_stmt *prepared;
} Statement;

typedef struct Database {
    sqlite3 *connection;
    int output_directory;
    int error;     /* an extended result code */
    char *message; /* its cause */
    Statement statements[64];
    Batch *batches[16]; /* lately used, by the low bits of their ids */
    uid_t named_user;
    char *user_name;
} Database;

void db_open(Database *db, const char *path, int flags);
void db_close(Database *db);
void db_execute_script(Database *db, const char *sql);
void db_fail(Database *db, int error, const char *format, ...) PRINTF_LIKE(3);

/* Ends the transaction if the error has not, and forgets the error. */
void db_rollback(Database *db);

typedef struct Value {
    enum {
        VALUE_NULL,
        VALUE_INTEGER,
        VALUE_TEXT,
        VALUE_BLOB,
    } type;
    int64_t integer;
    const char *data;
    size_t size;
} Value;

static inline Value sql_integer(int64_t integer) {
    return (Value){VALUE_INTEGER, .integer = integer};
}

/* NULL in place of the value that stands for "none". */
static inline Value sql_optional(int64_t integer, int64_t none) {
    return integer == none ? (Value){VALUE_NULL} : sql_integer(integer);
}

static inline Value sql_text(const char *text) {
    return text ? (Value){VALUE_TEXT, .data = text, .size = strlen(text)} : (Value){VALUE_NULL};
}

/* A string that need not be UTF-8. */
static inline Value sql_bytes(const char *bytes) {
    return bytes ? (Value){VALUE_BLOB, .data = bytes, .size = strlen(bytes)} : (Value){VALUE_NULL};
}

static inline Value sql_buffer(const Buffer *buffer) {
    return (Value){VALUE_BLOB, .data = buffer_text(buffer), .size = buffer->size};
}

typedef struct Query {
    Database *db;
    sqlite3_stmt *statement;
    int column;
} Query;

#define AUTO_QUERY CLEANUP(query_end)

/* `sql` must be a constant, as its address names the prepared statement. Parameters count from 1. */
#define db_query(db, sql, ...)                                                                               \
    db_query_values(db, sql, (Value[]){{0}, __VA_ARGS__}, COUNT_OF(((Value[]){{0}, __VA_ARGS__})))
Query db_query_values(Database *db, const char *sql, const Value *values, size_t count);

/* Runs a statement, and returns how many rows it changed. */
#define db_run(...) query_run(db_query(__VA_ARGS__))
int query_run(Query query);

/* The first column of the first row, or 0. */
#define db_integer(...) query_scalar(db_query(__VA_ARGS__))
int64_t query_scalar(Query query);

bool query_next(Query *query);
void query_end(Query *query);

/* Each reads the row's next column. */
int64_t row_integer(Query *query);
int64_t row_optional(Query *query, int64_t none);
const char *row_text(Query *query); /* NULL for NULL; it lasts until the next row */
void row_buffer(Query *query, Buffer *into);

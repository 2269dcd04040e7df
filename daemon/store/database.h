/* One SQLite connection, used by one thread at a time.
 *
 * After the first error, statements do nothing and return no rows until db_rollback(). So the code of a
 * request need not check for errors; whoever ends the transaction checks once. */
#pragma once

#include <sqlite3.h>
#include <stdatomic.h>

#include "core/record.h"
#include "store/usage.h"

typedef struct Statement {
    const char *sql;
    sqlite3_stmt *prepared;
} Statement;

/* A row of `items`, and a place in it. */
typedef struct ItemCursor {
    JobId at, last;
    size_t offset;
    Words words;
} ItemCursor;

typedef struct Database {
    sqlite3 *connection;
    int output_directory;
    atomic_bool keeps_files; /* a backup still needs the output files that would be removed */
    int error;               /* an extended result code */
    char *message;           /* its cause */
    Statement statements[256];
    /* The sequence number of the latest outcome; valid only in the writer's connection. */
    int64_t last_sequence;
    bool loads_environments;  /* whether batch_load() reads environments, which only the writer needs */
    atomic_bool has_hooks;    /* some batch has had --on-end, so that endings have to be counted */
    atomic_bool owes_hooks;   /* see hooks.h */
    Batch *batches[16];       /* a cache, indexed by the low bits of the id */
    ItemCursor items;         /* valid until the transaction ends */
    UsageArray usage_changes; /* of the request that is being applied */
    uid_t named_user;
    char *user_name;
} Database;

void db_open(Database *db, const char *path, int flags);
void db_close(Database *db);
void db_forget_items(Database *db);
void db_execute_script(Database *db, const char *sql);
void db_checkpoint(Database *db);
void db_fail(Database *db, int error, const char *format, ...) PRINTF_LIKE(3);

/* Rolls the transaction back, unless SQLite has already done so, and clears the error. */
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

static inline Value sql_null() {
    return (Value){VALUE_NULL};
}

/* Gives SQL NULL if `integer` equals `none`. */
static inline Value sql_optional(int64_t integer, int64_t none) {
    return integer == none ? sql_null() : sql_integer(integer);
}

static inline Value sql_text(const char *text) {
    return text ? (Value){VALUE_TEXT, .data = text, .size = strlen(text)} : sql_null();
}

static inline Value sql_slice(Slice bytes) {
    return (Value){VALUE_BLOB, .data = bytes.data, .size = bytes.size};
}

/* For a string that need not be UTF-8, or NULL. */
static inline Value sql_bytes(const char *string) {
    return string ? sql_slice(slice_of_text(string)) : sql_null();
}

static inline Value sql_buffer(const Buffer *buffer) {
    return sql_slice(slice_of(buffer));
}

typedef struct Query {
    Database *db;
    sqlite3_stmt *statement;
    int column;
} Query;

#define AUTO_QUERY CLEANUP(query_end)

/* `sql` must be a constant, because its address is the key to the cached statement. Parameters count from
 * 1. */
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
JobKind row_kind(Query *query);
Slice row_slice(Query *query); /* it lasts until the next row */
void row_buffer(Query *query, Buffer *into);
IdRange row_span(Query *query); /* two columns: the last id and the size */

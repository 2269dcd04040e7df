/* Knowing a copy of a store from the original. The original may since have run the jobs that are queued in
 * the copy, so a copy must not start them unasked.
 *
 * A backup says that it is one. A database that was copied without its log is known by three signs: it says
 * that a daemon is running (crashes.h), it has no log, and the file wpd.db-in-use is not beside it. That file
 * tells it from a crashed store whose log another program has merged into the database. */
#pragma once

#include "store/store.h"

/* The database of a backup has this suffix until the backup is whole. */
#define UNFINISHED_SUFFIX ".unfinished"

/* The store holds these numbers. */
typedef enum CopyKind {
    COPY_NONE,
    COPY_BACKUP,
    COPY_WITHOUT_LOG,
} CopyKind;

/* Whether the store is a copy that no daemon has run on yet. If so, the jobs that it calls running belong to
 * another daemon. The answer is known after store_open(), and does not change. */
bool store_is_new_copy(const Store *store);

/* Records that the new copy's pools have been paused, so that the next daemon treats it as its own. */
void store_note_copy_paused(Store *store);

/* It is COPY_NONE again once the user has accepted the copy. */
CopyKind store_copy_kind(const Store *store);
void store_accept_copy(Store *store);

/* For the rest of the store. */
typedef struct CopyState {
    CopyKind kind;
    bool is_new;
} CopyState;

bool copy_is_unfinished(const char *database_path);

/* Must be asked before the database is opened, since that makes a log. */
bool copy_is_suspected(const char *database_path);
CopyState copy_recognize(Database *db, bool is_suspected);
void copy_declare(Database *db, CopyKind kind);

void copy_mark_in_use(Database *db);
void copy_unmark_if_stopped(Database *db);

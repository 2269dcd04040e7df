/* The store's internal state, which store.c shares with writer.c. Each thread has its own connection, and
 * gets its requests through its inbox. */
#pragma once

#include "store/backup.h"
#include "store/checkpoint.h"
#include "store/copy.h"
#include "store/reserve.h"
#include "store/store.h"

typedef struct StoreThread {
    Store *store;
    Database db;
    Mailbox inbox;
    List outgoing; /* main thread only: requests that wait for store_flush() */
    pthread_t thread;
    bool running;
} StoreThread;

struct Store {
    StoreThread writer, reader;
    Mailbox *completions;
    size_t outstanding; /* the main thread's */
    int64_t sendings;   /* the main thread's: how often writes have been sent off */
    bool urgent;        /* the main thread's: an unsent write is not deferrable */

    /* The writer sets these, and any thread may read them. */
    atomic_int commit_error;   /* the error of the last commit, or 0 */
    _Atomic Usec commit_began; /* 0 between commits */
    _Atomic int64_t disk_available;
    atomic_bool disk_is_full;

    atomic_bool closing; /* the main thread sets it, and both store threads read it */
    Reserve reserve;     /* the writer's */
    Checkpoints checkpoints;
    bool lost_writes; /* the writer's, until it is joined */
    CopyState copy;   /* the main thread's */

    Backup *backup;              /* the main thread's; NULL if there is none */
    pthread_mutex_t backup_lock; /* its thread holds this to report, unless the store is closing */
    /* For backups to read. It stays open, because closing it would drop SQLite's lock on the file. */
    int database_file;
};

static inline Store *store_of_writer(Database *db) {
    return container_of(db, Store, writer.db);
}

void *writer_main(void *argument);
void writer_look_at_disk(Store *store);

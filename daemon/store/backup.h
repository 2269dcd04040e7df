/* Copying the store into another directory while it is in use.
 *
 * Only a checkpoint changes the database's file. So the writer runs one and then postpones the next, while a
 * thread copies the file. Output files are not removed until that thread has copied them too. The writer
 * never waits for the thread: if it needs a checkpoint because the disk is full, the backup fails. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "store/store.h"

typedef enum BackupResult {
    BACKUP_DONE,
    BACKUP_BAD_DIRECTORY,
    BACKUP_FAILED,
} BackupResult;

typedef struct Backup {
    StoreRequest request;
    Store *store;
    char *directory, *config; /* paths */
    int output_directory;     /* a descriptor of its own, since a stuck thread can outlast the store's */
    pthread_t thread;
    bool has_thread;
    int64_t checkpoints; /* how many had begun when the database's file was last written */
    atomic_bool abandoned;

    /* Only for the main thread. */
    void (*done)(const struct Backup *backup, void *data);
    void *data;

    /* The results, which belong to the thread until `done` is called. */
    BackupResult result;
    char *problem;
    int64_t jobs, bytes;
    int64_t missing; /* output files that the store itself has lost */
} Backup;

/* Returns NULL if another backup has not ended yet. The store frees the backup after `done`. */
Backup *store_start_backup(Store *store, const char *directory, const char *config,
                           void (*done)(const Backup *backup, void *data), void *data);

/* `done` will not be called, and the caller must not touch the backup again. */
void backup_abandon(Backup *backup);

/* For the rest of the store. Returns false if the backup's thread is stuck, and may yet touch the store. */
bool backup_stop(Store *store);

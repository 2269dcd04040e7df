/* Takes a backup from the writer to its own thread and back. backup_files.c does the copying. */
#include "store/backup.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/fd.h"
#include "store/backup_files.h"
#include "store/removal.h"
#include "store/writer.h"

/* How long a daemon that is exiting lets the thread remove what it has copied. */
constexpr Usec STOP_PATIENCE = 250 * MSEC;

static void backup_free(Backup *backup) {
    backup->store->backup = nullptr;
    close_fd(&backup->output_directory);
    free(backup->directory);
    free(backup->config);
    free(backup->problem);
    free(backup);
}

static void catch_up(Database *db, StoreRequest *) {
    remove_discarded_files(db);
    checkpoint_unless_postponed(&store_of_writer(db)->checkpoints, db);
}

static void resume_upkeep(Store *store) {
    store->checkpoints.postponed = false;
    if (atomic_exchange(&store->writer.db.keeps_files, false))
        store_write(store, NEW(StoreRequest),
                    (StoreRequest){.committed = catch_up, .done = store_request_free});
}

static void finish(StoreRequest *request) {
    Backup *backup = container_of(request, Backup, request);

    if (backup->has_thread)
        pthread_join(backup->thread, nullptr);
    resume_upkeep(backup->store);
    if (!backup->abandoned)
        backup->done(backup, backup->data);
    backup_free(backup);
}

static void *backup_main(void *argument) {
    Backup *backup = argument;
    Store *store = backup->store;

    pthread_setname_np(pthread_self(), "store-backup");
    backup_copy_files(backup);
    pthread_mutex_lock(&store->backup_lock);
    if (!store->closing)
        mailbox_post(store->completions, &backup->request.node);
    pthread_mutex_unlock(&store->backup_lock);
    return nullptr;
}

static void suspend_upkeep(Database *db, StoreRequest *request) {
    Backup *backup = container_of(request, Backup, request);
    Store *store = backup->store;

    if (store->database_file < 0)
        store->database_file = open(sqlite3_db_filename(db->connection, "main"), O_RDONLY | O_CLOEXEC);
    backup->output_directory = fcntl(db->output_directory, F_DUPFD_CLOEXEC, 0);
    if (store->database_file < 0 || backup->output_directory < 0) {
        backup_fail(backup, BACKUP_FAILED, "cannot read the store: %s", strerrordesc_np(errno));
        return;
    }
    int error = checkpoint_run(&store->checkpoints, db);
    if (error) {
        backup_fail(backup, BACKUP_FAILED, "cannot bring wpd.db up to date: %s", sqlite3_errstr(error));
        return;
    }
    backup->checkpoints = store->checkpoints.begun;
    store->checkpoints.postponed = true;
    db->keeps_files = true;
}

static void on_suspended(StoreRequest *request) {
    Backup *backup = container_of(request, Backup, request);

    if (request->result != STORE_DONE)
        backup_fail(backup, BACKUP_FAILED, "cannot write to the store: %s", request->problem);
    if (!backup->problem && !backup->abandoned) {
        *request = (StoreRequest){.done = finish, .in_background = true};
        int error = pthread_create(&backup->thread, nullptr, backup_main, backup);
        backup->has_thread = error == 0;
        if (backup->has_thread)
            return;
        backup_fail(backup, BACKUP_FAILED, "cannot start a thread: %s", strerrordesc_np(error));
    }
    finish(request);
}

Backup *store_start_backup(Store *store, const char *directory, const char *config,
                           void (*done)(const Backup *backup, void *data), void *data) {
    if (store->backup)
        return nullptr;
    Backup *backup = store->backup = NEW(Backup);
    *backup = (Backup){.store = store,
                       .directory = xstrdup(directory),
                       .config = xstrdup(config),
                       .output_directory = -1,
                       .done = done,
                       .data = data};
    store_write(store, &backup->request, (StoreRequest){.committed = suspend_upkeep, .done = on_suspended});
    return backup;
}

/* The thread may be stuck on its disk, so the store goes on without waiting for it. */
void backup_abandon(Backup *backup) {
    backup->abandoned = true;
    resume_upkeep(backup->store);
}

bool backup_stop(Store *store) {
    Backup *backup = store->backup;
    Usec deadline = wall_now() + STOP_PATIENCE;

    if (!backup)
        return true;
    /* After this the thread sees `closing`, and so leaves the main thread's mailbox alone. */
    pthread_mutex_lock(&store->backup_lock);
    backup->abandoned = true;
    pthread_mutex_unlock(&store->backup_lock);
    if (backup->has_thread &&
        pthread_timedjoin_np(backup->thread, nullptr,
                             &(struct timespec){deadline / SECOND, deadline % SECOND * 1000}) != 0)
        return false;
    backup_free(backup);
    return true;
}

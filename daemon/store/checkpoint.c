/* Replaces SQLite's automatic checkpoints with ones that the writer runs between commits. */
#include "store/checkpoint.h"

#include <unistd.h>

#include "base/log.h"

/* The log may grow large enough that, of jobs submitted one at a time, fewer than one in a hundred is
 * delayed by a checkpoint. */
constexpr int64_t LOG_SIZE_ENOUGH = 12 * MIB;
constexpr int64_t PAGE_BYTES = 4 * KIB;

static const useconds_t READER_POLL_USEC = 50;

static int on_commit(void *data, sqlite3 *, const char *, int log_pages) {
    Checkpoints *checkpoints = data;

    checkpoints->log_pages = log_pages;
    return SQLITE_OK;
}

/* No other process can have the store open by now, so only our reader can be in the way. Its turns are
 * short, so this waits without a limit. */
static int on_busy(void *, int tries) {
    usleep(READER_POLL_USEC * (useconds_t)MIN(tries + 1, 100));
    return true;
}

void checkpoints_take_over(Checkpoints *checkpoints, Database *db) {
    *checkpoints = (Checkpoints){.turnstile = PTHREAD_MUTEX_INITIALIZER};
    sqlite3_wal_hook(db->connection, on_commit, checkpoints);
    sqlite3_busy_handler(db->connection, on_busy, nullptr);
}

/* The database may grow by the size of the log, so the log must not outgrow the room for that. */
bool checkpoint_is_due(const Checkpoints *checkpoints, const Reserve *reserve) {
    int64_t size = (checkpoints->log_pages - checkpoints->failed_at) * PAGE_BYTES;

    return size > MIN(LOG_SIZE_ENOUGH, reserve->wanted) &&
           (!checkpoints->postponed || size > reserve->available);
}

int checkpoint_run(Checkpoints *checkpoints, Database *db) {
    checkpoints->begun++;
    pthread_mutex_lock(&checkpoints->turnstile);
    db_checkpoint(db);
    pthread_mutex_unlock(&checkpoints->turnstile);

    bool should_log = db->error && db->error != SQLITE_FULL && !checkpoints->failure_logged;
    if (should_log)
        log_error(
            "cannot copy the store's log into its database: %s; the log is kept, and grows until that mends",
            db->message);
    checkpoints->failure_logged = should_log || (db->error && checkpoints->failure_logged);
    checkpoints->failed_at = checkpoints->log_pages = db->error ? checkpoints->log_pages : 0;

    int result = db->error;
    db_rollback(db);
    return result;
}

void checkpoint_unless_postponed(Checkpoints *checkpoints, Database *db) {
    if (!checkpoints->postponed)
        checkpoint_run(checkpoints, db);
}

void checkpoint_give_way(Checkpoints *checkpoints) {
    pthread_mutex_lock(&checkpoints->turnstile);
    pthread_mutex_unlock(&checkpoints->turnstile);
}

/* The writer thread: it commits requests, and recovers from a failed commit or a full disk. */
#include "store/writer.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/removal.h"
#include "store/usage.h"

constexpr int RETRY_MSEC = 1000;

/* Returns whether it wrote anything, or failed to. */
static bool commit(Database *db, const List *requests) {
    int changes = sqlite3_total_changes(db->connection);
    bool begun = false;

    LIST_FOR_EACH(StoreRequest, request, requests, node) {
        if (request->apply && !begun)
            db_run(db, "BEGIN IMMEDIATE");
        if (request->apply)
            request->apply(db, request);
        ARRAY_FREE(&request->usage_changes);
        request->usage_changes = TAKE(db->usage_changes);
        begun = begun || request->apply;
    }
    usage_write(db, requests);
    if (begun)
        db_run(db, "COMMIT");
    db_forget_items(db);
    return db->error || sqlite3_total_changes(db->connection) != changes;
}

/* Makes the smallest possible commit. */
static void rewrite_header(Database *db) {
    AUTO_FREE char *sql = xasprintf("PRAGMA user_version = %d", (int)db_integer(db, "PRAGMA user_version"));

    db_execute_script(db, sql);
}

/* A transaction that was fully written but not flushed could reappear after a crash. Any later commit
 * overwrites it, so this tries to make one. */
static StoreResult overwrite_failed_commit(Database *db) {
    bool may_be_whole = db->error != SQLITE_FULL && db->error != SQLITE_IOERR_WRITE;

    db_rollback(db);
    if (may_be_whole)
        rewrite_header(db);
    StoreResult result = db->error ? STORE_UNCERTAIN : STORE_FAILED;
    db_rollback(db);
    return result;
}

static void note_commit_error(Store *store, const Database *db) {
    int before = atomic_exchange(&store->commit_error, db->error);

    if (db->error && !before)
        log_error("cannot write to the store: %s; new jobs are refused and none starts until that mends",
                  db->message);
    if (!db->error && before)
        log_info("the store can be written again");
    if (db->error != before)
        mailbox_wake(store->completions);
}

void writer_look_at_disk(Store *store) {
    bool is_full = !reserve_tend(&store->reserve, &store->writer.db);

    store->disk_available = store->reserve.available;
    if (atomic_exchange(&store->disk_is_full, is_full) == is_full)
        return;
    if (is_full)
        log_error("the disk is full; new jobs are refused and none starts until there is room");
    else
        log_info("there is room on the disk again");
    mailbox_wake(store->completions);
}

static void refuse(StoreRequest *request, StoreResult result, const char *problem, List *pending,
                   List *answered) {
    request->result = result;
    ARRAY_FREE(&request->usage_changes);
    snprintf(request->problem, sizeof request->problem, "%s", problem);
    list_remove(pending, &request->node);
    list_append(answered, &request->node);
}

/* Returns whether any request was refused. */
static bool refuse_new_jobs(List *pending, List *answered) {
    size_t before = pending->size;

    LIST_FOR_EACH(StoreRequest, request, pending, node)
        if (request->adds_jobs)
            refuse(request, STORE_FAILED, "the disk is full", pending, answered);
    return pending->size < before;
}

static bool shed_large_results(const List *pending) {
    bool shed = false;

    LIST_FOR_EACH(StoreRequest, request, pending, node)
        shed |= request->shed && request->shed(request);
    return shed;
}

/* Each call tries one more way to make room on a full disk, in this order: reuse the log from its start,
 * refuse new jobs, release half of the reserve, drop large results, release the rest of the reserve.
 * Returns false if nothing was left to try. */
static bool make_room(Store *store, int tries, List *pending, List *answered) {
    Database *db = &store->writer.db;
    bool gave_way = tries == 0 || refuse_new_jobs(pending, answered) ||
                    (reserve_is_low(&store->reserve) && shed_large_results(pending));

    if (!gave_way && store->reserve.size == 0)
        return false;
    db_rollback(db);
    if (!gave_way)
        reserve_spend(&store->reserve);
    checkpoint_run(&store->checkpoints, db);
    return true;
}

/* Commits, and makes room and tries again while the disk is full. Returns what commit() returns. */
static bool commit_what_fits(Store *store, List *pending, List *answered) {
    Database *db = &store->writer.db;

    writer_look_at_disk(store);
    if (store->disk_is_full)
        refuse_new_jobs(pending, answered);
    for (int tries = 0;; tries++) {
        bool wrote = commit(db, pending);
        if (db->error != SQLITE_FULL || !make_room(store, tries, pending, answered))
            return wrote;
    }
}

/* Moves what has been answered from `pending` to `answered`. */
static void write_once(StoreThread *writer, List *pending, List *answered) {
    Database *db = &writer->db;
    bool probing = pending->size == 0 && writer->store->commit_error;

    if (probing)
        rewrite_header(db);
    if (probing || commit_what_fits(writer->store, pending, answered))
        note_commit_error(writer->store, db);
    if (!db->error) {
        LIST_FOR_EACH(StoreRequest, request, pending, node)
            if (request->committed)
                request->committed(db, request);
        list_splice(answered, pending);
        return;
    }
    AUTO_FREE char *problem = xstrdup(db->message);
    StoreResult result = overwrite_failed_commit(db);
    LIST_FOR_EACH(StoreRequest, request, pending, node)
        if (!request->retries_forever)
            refuse(request, result, problem, pending, answered);
}

static void take_turn(Store *store, List *pending) {
    List answered = {};

    store->commit_began = monotonic_now();
    write_once(&store->writer, pending, &answered);
    store->commit_began = 0;
    mailbox_post_all(store->completions, &answered);
    if (checkpoint_is_due(&store->checkpoints, &store->reserve)) {
        store->commit_began = monotonic_now();
        checkpoint_run(&store->checkpoints, &store->writer.db);
        store->commit_began = 0;
    }
}

void *writer_main(void *argument) {
    StoreThread *writer = argument;
    Store *store = writer->store;
    List pending = {};

    pthread_setname_np(pthread_self(), "store-writer");
    remove_discarded_files(&writer->db);
    for (bool closing = false; !closing;) {
        List arrived =
            mailbox_wait(&writer->inbox, store->commit_error || store->disk_is_full ? RETRY_MSEC : -1);

        closing = store->closing;
        list_splice(&pending, &arrived);
        take_turn(store, &pending);
    }
    LIST_FOR_EACH(StoreRequest, request, &pending, node)
        store->lost_writes |= request->apply != nullptr;
    return nullptr;
}

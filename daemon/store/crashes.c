/* Updates the crash counts in the tables `jobs` and `daemon`. */
#include "store/crashes.h"

#include "store/spans.h"
#include "store/writer.h"

static void count_crash(Database *db, StoreRequest *request) {
    const CountCrash *count = container_of(request, CountCrash, request);

    spans_isolate(db, (IdRange){count->job, count->job});
    db_run(db, "UPDATE jobs SET crashes = crashes + ? WHERE id = ?", sql_integer(count->change),
           sql_integer(count->job));
}

void store_count_crash(Store *store, CountCrash *count, StoreDone done) {
    store_write(
        store, &count->request,
        (StoreRequest){
            .apply = count_crash, .done = done, .retries_forever = true, .deferrable = count->change < 0});
}

static void on_uncounted(StoreRequest *request) {
    free(container_of(request, CountCrash, request));
}

void store_uncount_crash(Store *store, JobId job) {
    CountCrash *count = NEW(CountCrash);

    *count = (CountCrash){.job = job, .change = -1};
    store_count_crash(store, count, on_uncounted);
}

static void note_started(Database *db, StoreRequest *) {
    db_run(db, "UPDATE daemon SET crashes = crashes + 1");
}

/* From now on the database's file says by itself that a daemon is running, which copy.h relies on. */
static void checkpoint_start(Database *db, StoreRequest *) {
    checkpoint_unless_postponed(&store_of_writer(db)->checkpoints, db);
}

static void note_stopped(Database *db, StoreRequest *) {
    db_run(db, "UPDATE daemon SET crashes = 0");
}

void store_note_daemon_started(Store *store) {
    store_write(
        store, NEW(StoreRequest),
        (StoreRequest){.apply = note_started, .committed = checkpoint_start, .done = store_request_free});
}

void store_note_daemon_stopped(Store *store) {
    store_write(store, NEW(StoreRequest), (StoreRequest){.apply = note_stopped, .done = store_request_free});
}

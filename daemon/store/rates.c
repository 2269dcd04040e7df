/* Writes the table `starts`. store/recovery.c reads it. */
#include "store/rates.h"

#include "store/database.h"

/* Starts that lie ahead were stored while the clock was wrong. */
static void count_start(Database *db, StoreRequest *request) {
    const CountStart *count = container_of(request, CountStart, request);
    Value pool = sql_text(count->pool);

    db_run(db, "DELETE FROM starts WHERE pool = ? AND time < ?", pool,
           sql_integer(count->time - count->span));
    db_run(db, "DELETE FROM starts WHERE pool = ? AND time > ?", pool,
           sql_integer(count->time + count->span));
    db_run(db, "INSERT INTO starts VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1", pool,
           sql_integer(count->time));
}

void store_count_start(Store *store, CountStart *count, StoreDone done) {
    store_write(
        store, &count->request,
        (StoreRequest){.apply = count_start, .done = done, .retries_forever = true, .deferrable = true});
}

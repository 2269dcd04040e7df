/* Moves pages from the end of the database into free ones, and has checkpoints cut the file. */
#include "store/shrink.h"

#include "base/clock.h"
#include "store/writer.h"

constexpr int64_t SMALL = MIB;
constexpr int64_t LARGE = 16 * MIB;

/* A step is limited in time, and in pages by the room that the disk has for its log. */
constexpr Usec STEP_TIME = 3 * MSEC;
constexpr int64_t STEP_PAGES_MIN = 16;
constexpr int64_t STEP_PAGES_MAX = 1024;
constexpr int64_t ROOM_FOR_A_PAGE = 16 * KIB;

/* Cutting much off a file at once is slow, so the file is cut each time that this many pages have gone. */
constexpr int64_t PAGES_A_CUT = 8192;

/* VACUUM builds the new database in memory, and holds up commits meanwhile. */
constexpr int64_t REBUILT_SIZE_MAX = 16 * MIB;

typedef struct Space {
    int64_t free_pages, free, used;
} Space;

static Space measure(Database *db) {
    int64_t page_size = db_integer(db, "PRAGMA page_size"), pages = db_integer(db, "PRAGMA page_count"),
            free_pages = db_integer(db, "PRAGMA freelist_count");

    return (Space){free_pages, free_pages * page_size, (pages - free_pages) * page_size};
}

static bool meets(ShrinkRule rule, Space space) {
    return rule == SHRINK_IF_ANY_FREE ? space.free >= SMALL : space.free >= LARGE && space.free > space.used;
}

/* A store that was made before format 7 cannot move its pages until it has been rebuilt. */
static void rebuild_if_cheap(Database *db, Space space) {
    if (space.used <= REBUILT_SIZE_MAX && store_disk_available(store_of_writer(db)) > 2 * space.used)
        db_execute_script(db, "PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
}

/* Returns how many pages it has given up, or 0 if there is no point in going on. */
static int64_t drop_pages(Database *db, int64_t pages_max) {
    Usec deadline = monotonic_now() + STEP_TIME;
    int64_t pages = 0;

    db_run(db, "BEGIN IMMEDIATE");
    Query page = db_query(db, "PRAGMA incremental_vacuum");
    while (pages < pages_max && (pages == 0 || monotonic_now() < deadline) && query_next(&page))
        pages++;
    query_end(&page);
    db_run(db, "COMMIT");
    return db->error ? 0 : pages;
}

/* On a full disk the step's log, or the checkpoint that empties the log, may need some of the reserve. The
 * shrinking pays that back. */
static int64_t drop_pages_that_fit(Store *store, int64_t pages_left) {
    Database *db = &store->writer.db;
    int64_t fitting = MAX(store_disk_available(store) / ROOM_FOR_A_PAGE, STEP_PAGES_MIN);

    for (int tries = 0;; tries++) {
        int64_t pages = drop_pages(db, MIN(pages_left, MIN(fitting, STEP_PAGES_MAX)));
        if (db->error != SQLITE_FULL || (tries > 0 && reserve_is_low(&store->reserve)))
            return pages;
        db_rollback(db);
        if (tries > 0)
            reserve_spend(&store->reserve);
        checkpoint_unless_postponed(&store->checkpoints, db);
    }
}

static void step(Database *db, StoreRequest *request) {
    Shrink *shrink = container_of(request, Shrink, request);
    Store *store = store_of_writer(db);
    Space space = measure(db);

    if (!shrink->has_begun && !meets(shrink->rule, space)) {
        db_rollback(db);
        return;
    }
    /* Pages that come free meanwhile are not counted, so that there is an end. */
    int64_t before = shrink->has_begun ? shrink->pages_left : space.free_pages, dropped = 0;
    shrink->has_begun = true;
    if (db_integer(db, "PRAGMA auto_vacuum"))
        dropped = drop_pages_that_fit(store, before);
    else
        rebuild_if_cheap(db, space);
    db_rollback(db); /* after a failure the pages stay free for the next time */
    shrink->pages_left = dropped > 0 ? before - dropped : 0;
    if (shrink->pages_left == 0 || shrink->pages_left / PAGES_A_CUT != before / PAGES_A_CUT)
        checkpoint_unless_postponed(&store->checkpoints, db);
}

void store_shrink(Store *store, Shrink *shrink, StoreDone done) {
    store_write(store, &shrink->request, (StoreRequest){.committed = step, .done = done});
}

/* Takes a job's time as the start of its command plus the same time for each item, and estimates both from
 * the latest job and the shortest one. */
#include "core/bundle_size.h"

#include "base/util.h"

/* Storing and starting a job costs wpd a few milliseconds. */
constexpr Usec USUAL_RUN = 100 * MSEC;
constexpr Usec LEAST_RUN = 10 * MSEC;

constexpr int RUN_TO_START_RATIO = 20;
constexpr int GROWTH_MAX = 4;

/* A job gets at most one of this many shares, for each worker, of the items that are left. */
constexpr int SHARES = 2;
constexpr int UNMEASURED_SHARES = 8;

/* A job of one item cannot tell a slow start from a slow item, so a job of two has to follow. */
void bundle_size_note_run(BundleSize *size, int64_t items, Usec duration) {
    Usec shortest = size->shortest_run = MAX(MIN(size->shortest_run ?: duration, duration), 1);

    if (items == 1) {
        bool is_slow = duration > MAX(USUAL_RUN, RUN_TO_START_RATIO * shortest);
        size->usual = is_slow ? 1 : MAX(size->usual, duration < LEAST_RUN ? GROWTH_MAX : 2);
        return;
    }

    Usec each = MAX((duration - shortest) / (items - 1), 1), start = MAX(shortest - each, 0);
    size->usual =
        MIN(MAX(USUAL_RUN, RUN_TO_START_RATIO * start) / each, MAX(size->usual, GROWTH_MAX * items));
    size->least = MIN(MAX(LEAST_RUN, start) / each, items);
}

static int64_t share(int64_t items, int64_t shares) {
    return (items + shares - 1) / shares;
}

int64_t bundle_size_next(const BundleSize *size, int64_t items_left, int64_t workers) {
    int64_t near_the_end = MAX(share(items_left, SHARES * workers), size->least);

    return MAX(MIN(size->usual, near_the_end), 1);
}

int64_t bundle_size_unmeasured(int64_t items_left, int64_t workers) {
    return share(items_left, UNMEASURED_SHARES * workers);
}

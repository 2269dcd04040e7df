/* Tests the sizes of the jobs of `map -X`, on simulated workers. */
#include "core/bundle_size.h"
#include "testing.h"

constexpr int WORKERS = 4;
constexpr int TRIALS = 2 * WORKERS;

typedef struct Result {
    Usec took;
    int64_t largest;
} Result;

typedef struct SimulatedJob {
    int64_t items;
    Usec ends; /* 0 while it is queued */
} SimulatedJob;

/* The jobs are kept in the order of their cutting, so the first ones are those that run. */
static Result simulate(int64_t left, Usec start, Usec each) {
    SimulatedJob jobs[TRIALS];
    BundleSize size = {};
    Result result = {};

    for (size_t count = 0; left > 0 || count > 0;) {
        for (; left > 0 && count < TRIALS; left -= jobs[count++].items)
            jobs[count] = (SimulatedJob){MIN(bundle_size_next(&size, left, WORKERS), left)};

        size_t first = 0;
        for (size_t i = 0; i < MIN(count, WORKERS); i++) {
            jobs[i].ends = jobs[i].ends ?: result.took + start + jobs[i].items * each;
            first = jobs[i].ends < jobs[first].ends ? i : first;
        }
        result = (Result){jobs[first].ends, MAX(result.largest, jobs[first].items)};
        bundle_size_note_run(&size, jobs[first].items, start + jobs[first].items * each);
        memmove(jobs + first, jobs + first + 1, (--count - first) * sizeof *jobs);
    }
    return result;
}

static void slow_items_stay_in_small_jobs(void **) {
    Result result = simulate(100, 2 * MSEC, SECOND);

    assert_in_range(result.largest, 1, 2);
    assert_in_range(result.took, 25 * SECOND, 26 * SECOND);
}

static void quick_items_make_up_for_the_start(void **) {
    assert_in_range(simulate(400000, 2 * MSEC, 20).took, 2 * SECOND, 2200 * MSEC);
}

static void a_slow_start_is_not_taken_for_slow_items(void **) {
    assert_in_range(simulate(400000, 300 * MSEC, MSEC).took, 100 * SECOND, 115 * SECOND);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_items_stay_in_small_jobs),
        cmocka_unit_test(quick_items_make_up_for_the_start),
        cmocka_unit_test(a_slow_start_is_not_taken_for_slow_items),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* Tests the estimate of the time that a map has left. */
#include "testing.h"
#include "view/estimate.h"

typedef struct Run {
    Estimate estimate;
    Usec now;
    int64_t ended, total;
} Run;

static void end_jobs(Run *run, int rounds, Usec each_round, int jobs_a_round) {
    for (int i = 0; i < rounds; i++) {
        run->now += each_round;
        run->ended += jobs_a_round;
        estimate_update(&run->estimate, run->now, run->ended);
    }
}

static Usec left_after(const Run *run, Usec pause) {
    return estimate_time_left(&run->estimate, run->now + pause, run->total);
}

#define assert_about(actual, expected) assert_in_range(actual, (expected) * 9 / 10, (expected) * 11 / 10)

TEST(a_steady_pace_counts_down_between_endings) {
    Run run = {.total = 100};

    assert_int_equal(left_after(&run, SECOND), NEVER);
    end_jobs(&run, 45, MINUTE, 2);
    assert_about(left_after(&run, 0), 5 * MINUTE);
    assert_about(left_after(&run, 59 * SECOND), 4 * MINUTE);
}

TEST(quick_jobs_say_nothing_of_the_slow_ones_after_them) {
    Run run = {.total = 28};

    end_jobs(&run, 10, 20 * MSEC, 2);
    assert_int_equal(left_after(&run, 15 * SECOND), NEVER);
    end_jobs(&run, 1, 100 * SECOND, 2);
    assert_about(left_after(&run, 0), 300 * SECOND);
    assert_about(left_after(&run, 50 * SECOND), 250 * SECOND);
}

TEST(a_stall_hides_the_estimate_and_ends_the_old_pace) {
    Run run = {.total = 12000};

    end_jobs(&run, 2000, 100 * MSEC, 1);
    assert_about(left_after(&run, SECOND), 1000 * SECOND);
    assert_int_equal(left_after(&run, 10 * SECOND), NEVER);
    end_jobs(&run, 1, 20 * SECOND, 1);
    assert_about(left_after(&run, 0), 10000 * (20 * SECOND));
}

TEST(a_new_pace_takes_over_within_a_minute) {
    Run run = {.total = 5200};

    end_jobs(&run, 3600, SECOND, 1);
    end_jobs(&run, 60, SECOND, 10);
    assert_about(left_after(&run, 0), 100 * SECOND);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_pace_counts_down_between_endings),
        cmocka_unit_test(quick_jobs_say_nothing_of_the_slow_ones_after_them),
        cmocka_unit_test(a_stall_hides_the_estimate_and_ends_the_old_pace),
        cmocka_unit_test(a_new_pace_takes_over_within_a_minute),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

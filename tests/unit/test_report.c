/* The reports that released runners write, which every later daemon has to read. Never edit a fixture: add
 * one for each new protocol. */
#include <errno.h>

#include "runner/report.h"
#include "testing.h"

#define TEXTS_1                                                                                              \
    "exited with 3"                                                                                          \
    "gpu=2\0a\0b\0\0"                                                                                        \
    "said\n"

/* The numbers are in the machine's byte order. */
static const struct {
    int64_t head[2], identity[5], progress[7], stop[4], outcome[9], part_sizes[4];
    char texts[sizeof TEXTS_1];
} protocol_1 = {
    {1, 277},
    {3, 4242, 12, 5000000017, 2},
    {60000000, 30000000, 60000500, 700, 4, 20000, 20005},
    {9, 1, 0, 1},
    {4, 3, 15, 1800000000000000, 1500, 2097152, 5, 20000, 77},
    {13, 11, 5, 0},
    TEXTS_1,
};

static const Slice saved_1 = {(const char *)&protocol_1, 277};

TEST(a_report_of_protocol_1_is_read) {
    CLEANUP(runner_report_free) RunnerReport report = {};
    const Outcome *outcome = &report.outcome;

    assert_int_equal(runner_report_decode(saved_1, &report), 0);
    assert_int_equal(report.stage, RUNNER_FINISHED);
    assert_int_equal(report.pid, 4242);
    assert_int_equal(report.error, 12);
    assert_int_equal(report.job, 5000000017);
    assert_int_equal(report.attempt, 2);
    assert_int_equal(report.timeout, MINUTE);
    assert_int_equal(report.stall_timeout, 30 * SECOND);
    assert_int_equal(report.ran, MINUTE + 500);
    assert_int_equal(report.quiet_for, 700);
    assert_int_equal(report.filed[STREAM_OUT], 4);
    assert_int_equal(report.filed[STREAM_ERR], 20000);
    assert_int_equal(report.reserved, 20005);
    assert_int_equal(report.stop_reason, STOP_TIMEOUT);
    assert_true(report.signalled && !report.unstarted && report.left_scratch_files);
    assert_int_equal(report.memo.bytes.size, 11);
    assert_memory_equal(report.memo.bytes.data, "gpu=2\0a\0b\0\0", 11);

    assert_int_equal(outcome->state, JOB_FAILED);
    assert_int_equal(outcome->exit_code, 3);
    assert_int_equal(outcome->signal, 15);
    assert_string_equal(outcome->reason, "exited with 3");
    assert_int_equal(outcome->ended, 1800000000 * SECOND);
    assert_int_equal(outcome->cpu_time, 1500);
    assert_int_equal(outcome->peak_memory, 2 * MIB);
    assert_int_equal(outcome->output_lost, 77);
    assert_true(output_is_inline(&outcome->output[STREAM_OUT]));
    assert_string_equal(outcome->output[STREAM_OUT].bytes.data, "said\n");
    assert_int_equal(outcome->output[STREAM_ERR].size, 20000);
    assert_int_equal(outcome->output[STREAM_ERR].bytes.size, 0);
}

/* Protocols 2 and 3 have the same layout, and two more stages. */
TEST(runners_write_the_newest_fixture) {
    int64_t words[sizeof protocol_1 / sizeof(int64_t)];
    CLEANUP(runner_report_free) RunnerReport report = {};
    AUTO_BUFFER Buffer written = {};

    memcpy(words, &protocol_1, sizeof words);
    words[0] = 2;
    words[2] = 4;
    assert_int_equal(runner_report_decode((Slice){(const char *)words, saved_1.size}, &report), 0);
    assert_int_equal(report.stage, RUNNER_FOLLOWED);
    runner_report_encode(&report, &written);
    words[0] = 3;
    assert_int_equal(written.size, saved_1.size);
    assert_memory_equal(written.data, words, saved_1.size);
}

TEST(a_report_that_is_cut_short_or_newer_is_refused) {
    RunnerReport report = {};
    typeof(protocol_1) newer = {{INT8_MAX, sizeof newer}};

    for (size_t size = 0; size < saved_1.size; size++)
        assert_int_equal(runner_report_decode((Slice){saved_1.data, size}, &report), -EBADMSG);
    assert_int_equal(runner_report_decode((Slice){(const char *)&newer, sizeof newer}, &report),
                     -EPROTONOSUPPORT);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_of_protocol_1_is_read),
        cmocka_unit_test(runners_write_the_newest_fixture),
        cmocka_unit_test(a_report_that_is_cut_short_or_newer_is_refused),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

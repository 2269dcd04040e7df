/* Fuzzes the reader of runners' reports. An accepted report has each stream whole or not at all, and a memo
 * that can be walked, and it reads the same after it has been written again. */
#include "runner/report.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(runner_report_free) RunnerReport report = {};
    CLEANUP(runner_report_free) RunnerReport again = {};
    AUTO_BUFFER Buffer first = {};
    AUTO_BUFFER Buffer second = {};
    size_t walked = 0;

    if (runner_report_decode((Slice){(const char *)data, size}, &report) < 0)
        return 0;
    for (const Output *output = report.outcome.output; output < report.outcome.output + STREAM_COUNT;
         output++)
        REQUIRE(output->bytes.size == 0 || output_is_inline(output));
    FOR_EACH_WORD(word, &report.memo)
        walked += strlen(word) + 1;
    REQUIRE(walked <= report.memo.bytes.size + 1); /* a buffer ends in a NUL of its own */

    runner_report_encode(&report, &first);
    REQUIRE(runner_report_decode(slice_of(&first), &again) == 0);
    runner_report_encode(&again, &second);
    REQUIRE(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    return 0;
}

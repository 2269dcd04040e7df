/* Tests the JSON scanner, and messages with verbatim values. */
#include "proto/value_hash.h"
#include "proto/varlink.h"
#include "testing.h"

static bool is_json(Slice text) {
    AUTO_BUFFER Buffer out = {};
    AUTO_FREE char *problem = add_checked_json(&out, text);

    return !problem;
}

/* jansson also refuses what it cannot hold, which is JSON all the same. */
TEST(the_scanner_agrees_with_jansson_on_damaged_text) {
    static const char sample[] =
        "{\"a\": [1, -0.5e+3, true, null, {}], \"a long enough key\": \"\\u00e9\\n\303\251 text\"}";
    static const char bytes[] = "{}[]\",:\\ \t\n0-+.eu1tx\x01\x7f\x80\xc3\xed\xff";
    unsigned seed = 1, accepted = 0;

    for (int round = 0; round < 200000; round++) {
        char text[sizeof sample];
        size_t size = sizeof sample - 1 - (round % 8 == 0 ? (size_t)rand_r(&seed) % 20 : 0);
        json_error_t error;
        memcpy(text, sample, sizeof sample);
        for (int changes = 1 + round % 2; changes > 0; changes--)
            text[(size_t)rand_r(&seed) % size] = bytes[(size_t)rand_r(&seed) % (sizeof bytes - 1)];

        json_auto_t *parsed = json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
        if (parsed || (json_error_code(&error) != json_error_numeric_overflow &&
                       json_error_code(&error) != json_error_null_byte_in_key))
            assert_int_equal(is_json((Slice){text, size}), parsed != nullptr);
        accepted += parsed != nullptr;
    }
    assert_in_range(accepted, 10000, 190000);
}

static char *load_and_write(const char *text) {
    Loading loading = {.values_max = 100};
    json_auto_t *value = load_json(slice_of_text(text), &loading);
    Buffer out = {};

    if (!value)
        return loading.problem;
    add_json(&out, value);
    return out.data;
}

TEST(verbatim_values_come_back_as_they_went) {
    static const char *const cases[][2] = {
        {"{\"a\": 1.10, \"payload\" : 1.10}", "{\"a\":1.1,\"payload\":1.10}"},
        {"{\"jobs\":[{\"result\":{\"result\": 1e999}},{\"result\":null}]}",
         "{\"jobs\":[{\"result\":{\"result\": 1e999}},{\"result\":null}]}"},
        {"{\"payloads\":[ 1 ,\n\"a,\\n\", [\n 2]],\"results\":[]}",
         "{\"payloads\":[1,\"a,\\n\",[2]],\"results\":[]}"},
        {"{\"a\":\"payload\",\"b\":\"\\\"payload\\\":x\"}",
         "{\"a\":\"payload\",\"b\":\"\\\"payload\\\":x\"}"},
        {"{\"payloads\":0,\"payload\":5}", "{\"payloads\":0,\"payload\":5}"},
        {"{\"payload\":01}", "expected"},
        {"{\"payloads\":[1 2]}", "in its payloads, expected a comma"},
        {"{\"payload\":", "it ends too early"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = load_and_write(cases[i][0]);
        assert_contains(text, cases[i][1]);
    }
}

TEST(a_value_hashes_alike_however_it_is_written) {
    static const char *const values[][4] = {
        {"{\"a\":1,\"b\":[]}", " { \"b\" : [ ] , \"\\u0061\" : 1 }"},
        {"{\"a\":[],\"b\":1}"},
        {"{\"a\":\"b\"}"},
        {"{\"b\":\"a\"}"},
        {"[1,2]", "[1.0, 2e0]"},
        {"[2,1]"},
        {"[[1],2]"},
        {"[[1,2]]"},
        {"[]"},
        {"{}"},
        {"\"\""},
        {"\"/\\n\U0001F600\"", "\"\\/\\u000a\\ud83d\\uDE00\""},
        {"\"1\""},
        {"0", "-0", "0.00", "0e7"},
        {"1", "1.0", "10e-1", "0.01E+2"},
        {"-1"},
        {"10", "1e1"},
        {"101", "1.01e2"},
        {"11"},
        {"0.1"},
        {"12345678901234567890123"},
        {"12345678901234567890124"},
        {"true"},
        {"false"},
        {"null"},
    };

    for (size_t i = 0; i < COUNT_OF(values); i++)
        for (size_t j = 0; j < COUNT_OF(values); j++)
            for (size_t form = 0; form < COUNT_OF(values[j]) && values[j][form]; form++)
                assert_int_equal(json_value_hash(values[i][0]) == json_value_hash(values[j][form]), i == j);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_hashes_alike_however_it_is_written),
        cmocka_unit_test(the_scanner_agrees_with_jansson_on_damaged_text),
        cmocka_unit_test(verbatim_values_come_back_as_they_went),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* Tests the containers and helpers in base/. */
#include <errno.h>

#include "base/idset.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/units.h"
#include "proto/bytes.h"
#include "testing.h"

typedef struct Number {
    TreeNode node;
    int value;
    bool member;
} Number;

static int compare_numbers(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, Number, node)->value, container_of(b, Number, node)->value);
}

static int depth_of(const TreeNode *node) {
    int left = node ? depth_of(node->left) : -1, right = node ? depth_of(node->right) : -1;

    return 1 + MAX(left, right);
}

TEST(a_tree_agrees_with_an_array) {
    Number numbers[300];
    Tree tree = {compare_numbers};
    unsigned seed = 1;

    for (int i = 0; i < 300; i++)
        numbers[i] = (Number){.value = i};
    for (int step = 0; step < 20000; step++) {
        Number *number = &numbers[rand_r(&seed) % 300];
        (number->member ? tree_remove : tree_insert)(&tree, &number->node);
        number->member = !number->member;

        const Number *probe = &numbers[rand_r(&seed) % 300], *next = probe + 1;
        while (next < numbers + 300 && !next->member)
            next++;
        const TreeNode *expected = next < numbers + 300 ? &next->node : nullptr;
        assert_ptr_equal(tree_after(&tree, &probe->node), expected);
        assert_ptr_equal(tree_from(&tree, &probe->node), probe->member ? &probe->node : expected);
    }
}

TEST(a_tree_filled_in_order_stays_shallow) {
    AUTO_FREE Number *numbers = xcalloc(100000, sizeof(Number));
    Tree tree = {compare_numbers};

    for (int i = 0; i < 100000; i++) {
        numbers[i].value = i;
        tree_insert(&tree, &numbers[i].node);
    }
    assert_in_range(depth_of(tree.root), 17, 80);
    assert_ptr_equal(tree_first(&tree), &numbers[0].node);
    assert_ptr_equal(tree_last(&tree), &numbers[99999].node);
}

TEST(an_idset_holds_runs_as_ranges) {
    static const int64_t ids[] = {9, 3, 4, 3, 5, 12};
    RangeArray ranges = {};

    for (size_t i = 0; i < sizeof ids / sizeof *ids; i++)
        ranges_add(&ranges, (IdRange){ids[i], ids[i]});
    AUTO_IDSET IdSet set = idset_of_ranges(&ranges);
    idset_add(&set, 1);
    assert_int_equal(set.size, 6);
    assert_int_equal(set.range_count, 4);
    assert_int_equal(idset_from(&set, 6), 9);
    assert_int_equal(idset_from(&set, 13), 0);
    assert_true(idset_contains(&set, 4) && !idset_contains(&set, 2));
}

TEST(durations_parse) {
    static const struct {
        const char *text;
        Usec value;
    } good[] = {
        {"250ms", 250 * MSEC}, {"1h 30m", 90 * MINUTE}, {"1h30m", 90 * MINUTE}, {" 30 sec ", 30 * SECOND},
        {"7d", 7 * DAY},       {"2.5", 2500 * MSEC},    {"Never", NEVER},       {"0", 0}};
    static const char *const bad[] = {"",    "s",    "-1s",   "1h 30", "1 2", "5 parsecs",
                                      "1e3", "1,5s", "1.2.3", "0x10",  "inf"};
    Usec value = 0;

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_int_equal(parse_duration(good[i].text, &value), 0);
        assert_int_equal(value, good[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(parse_duration(bad[i], &value), -EINVAL);
    assert_int_equal(parse_duration("99999999999999999999d", &value), -ERANGE);
}

TEST(quantities_print) {
    Usec time = 0;

    assert_string_equal(format_duration(3 * SECOND).text, "3s");
    assert_string_equal(format_duration(2560 * MSEC).text, "2.5s");
    assert_string_equal(format_duration(90 * MINUTE + SECOND).text, "1h 30m");
    assert_string_equal(format_size(3 * MIB / 2).text, "1.5 MiB");
    assert_int_equal(parse_timestamp("2027-01-02T10:00:00.020Z", &time), 0);
    assert_string_equal(format_timestamp(time).text, "2027-01-02T10:00:00.020Z");
}

TEST(words_are_quoted_for_a_shell) {
    static const char *const cases[][2] = {
        {"a.log", "a.log"},
        {"", "''"},
        {"a b", "'a b'"},
        {"it's\\", "$'it\\'s\\\\'"},
        {"\033[m\n", "$'\\x1b[m\\n'"},
        {"\xc2\x9b", "$'\\xc2\\x9b'"},
        {"\xed\xa0\x80", "$'\\xed\\xa0\\x80'"},
        {"é", "é"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *shown = quoted(cases[i][0]);
        assert_string_equal(shown, cases[i][1]);
    }
}

TEST(a_long_text_keeps_both_ends_in_whole_characters) {
    AUTO_BUFFER Buffer text = {};

    for (int i = 0; i < 100; i++)
        buffer_add_text(&text, "€");
    AUTO_FREE char *shortened = without_middle(slice_of(&text), 64);
    assert_string_equal(shortened, "€€€€€€€€€€[... 240 bytes left out ...]€€€€€€€€€€");
}

TEST(any_bytes_survive_json) {
    static const char data[] = "a\0\xff\xc3\xa9\xc0\x80z";

    for (size_t size = 0; size < sizeof data; size++) {
        json_auto_t *value = bytes_to_json(data, size);
        AUTO_BUFFER Buffer back = {};
        assert_int_equal(json_is_string(value), size < 2);
        assert_true(bytes_from_json(value, &back));
        assert_int_equal(back.size, size);
        assert_memory_equal(buffer_text(&back), data, size);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_agrees_with_an_array),
        cmocka_unit_test(a_tree_filled_in_order_stays_shallow),
        cmocka_unit_test(an_idset_holds_runs_as_ranges),
        cmocka_unit_test(durations_parse),
        cmocka_unit_test(quantities_print),
        cmocka_unit_test(words_are_quoted_for_a_shell),
        cmocka_unit_test(a_long_text_keeps_both_ends_in_whole_characters),
        cmocka_unit_test(any_bytes_survive_json),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

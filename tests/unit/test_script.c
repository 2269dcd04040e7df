/* Tests how placeholders in shell scripts are handled (template/script.h). */
#include "base/util.h"
#include "template/script.h"
#include "testing.h"

TEST(placeholders_outside_quotes_pass) {
    static const char *const scripts[] = {
        "gzip {}",          "cp {} {}.bak",     "echo \"it's\" {}",  "echo \"$(basename {})\"",
        "echo \"`wc {}`\"", "echo \\\" {}",     "echo $((1<<2)) {}", "# it's\ncat {}",
        "cat <<E {}\nx\nE", "echo a#b {} '\"'",
    };

    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        assert_null(script_check(scripts[i], (PlaceholderSyntax){}, false));
}

TEST(others_are_refused_with_the_right_form) {
    static const char *const cases[][2] = {
        {"cat \"{}\"", "--shell 'cat {}'"},
        {"cat '{/.}.gz'", "--shell $'cat {/.}\\'.gz\\''"},
        {"echo \"a {} b\"", "--shell 'echo \"a \"{}\" b\"'"},
        {"echo \"\\\"{}\"", "--shell 'echo \"\\\"\"{}'"},
        {"echo $(cat '{}')", "--shell 'echo $(cat {})'"},
        {"python3 train.py \"{}\"", "--shell 'python3 train.py {}'"},
        {"awk '{print}' \"{}\"", "--shell $'awk \\'{print}\\' {}'"},
        {"gzip -c \"{}\"", "--shell 'gzip -c {}'"},
        {"echo $(( ({} + 1) ))", "arithmetic"},
        {"cat <<E\n{}\nE", "here-document"},
        {"echo ${}", "right after"},
        {"echo \\{}", "right after"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *problem = script_check(cases[i][0], (PlaceholderSyntax){}, false);
        assert_contains(problem, cases[i][1]);
    }
}

TEST(no_advice_makes_the_item_part_of_another_script) {
    static const char *const scripts[] = {
        "sh -c 'rm {}'",
        "/bin/bash -lc \"{}\"",
        "ssh host rm \"{}\"",
        "ssh host python3 x.py \"{}\"",
        "eval \"rm {}\"",
        "awk -F , '/{}/' log",
        "python3.11 -c 'print(\"{}\")'",
        "sed \"s/x/{}/\" file",
        "echo \"rm {}\" | sh",
        "\"$DB\" -e \"select {}\"",
        "find {} -exec rm '{}' +",
        "find . -exec rm \\{} +",
        "xargs -I '{}' rm",
        "ssh host <<E\nrm {}\nE",
        "cat <<E | sh\nrm {}\nE",
    };

    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        AUTO_FREE char *problem = script_check(scripts[i], (PlaceholderSyntax){}, false);
        assert_contains(problem, "keep it out of text that another program runs as code");
    }
}

TEST(an_item_is_appended_only_where_it_is_an_argument) {
    static const char *const scripts[] = {"make; {}", "make | {}", "make # all {}", "echo 'open {}", " {}"};

    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        AUTO_FREE char *problem = script_check(scripts[i], (PlaceholderSyntax){}, true);
        assert_contains(problem, "cannot be appended");
    }
    assert_null(script_check("echo \\; {}", (PlaceholderSyntax){}, true));
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(placeholders_outside_quotes_pass),
        cmocka_unit_test(others_are_refused_with_the_right_form),
        cmocka_unit_test(no_advice_makes_the_item_part_of_another_script),
        cmocka_unit_test(an_item_is_appended_only_where_it_is_an_argument),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

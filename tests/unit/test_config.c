/* Tests how wpd.conf is read, and how its mistakes are reported. */
#include <fcntl.h>

#include "base/fd.h"
#include "config/config.h"
#include "testing.h"

#define AUTO_SETTINGS CLEANUP(settings_free)
#define IN_POOL(body) "pools = {\n default = {\n" body "\n};\n};\n"

static char *parse(const char *source, Settings *settings) {
    AUTO_BUFFER Buffer text = {};

    buffer_add_text(&text, source);
    return config_parse("wpd.conf", &text, &(Host){.controllers = 1 << CONTROLLER_CPU}, settings);
}

TEST(the_shipped_file_gives_the_defaults) {
    AUTO_SETTINGS Settings settings = {};
    AUTO_BUFFER Buffer text = {};

    assert_int_equal(read_file_at(AT_FDCWD, "etc/wpd.conf", MIB, &text), 0);
    assert_null(parse(text.data, &settings));
    assert_int_equal(settings.max_total_workers, 1024);
    assert_int_equal(settings.stop_timeout, MINUTE);
    assert_int_equal(settings.pool_count, 2);
    assert_non_null(settings_find_pool(&settings, HOOK_POOL));
    assert_int_equal(settings.pools[0].limits.queue_size, 1000000);
    assert_int_equal(settings.pools[0].limits.kill_timeout, 10 * SECOND);
    assert_true(settings.pools[0].limits.max_workers >= 1);
}

TEST(values_as_people_write_them_read_cleanly) {
    AUTO_SETTINGS Settings settings = {};

    assert_null(
        parse("resources = { gpu = { slots = [0, 1,]; }; };" IN_POOL(
                  "queue = \"Bounded\"; on_full = \"drop-oldest\"; log_max = \"2 GB\"; need = [\"gpu\",];"),
              &settings));
    assert_int_equal(settings.pools[0].limits.on_full, FULL_DROP_OLDEST);
    assert_int_equal(settings.pools[0].limits.log_max, 2048 * MIB);
    assert_int_equal(settings.resources[0].slots.count, 2);
    assert_string_equal(settings.pools[0].need.bytes.data, "gpu");
}

TEST(auto_max_workers_lies_between_min_workers_and_the_total) {
    AUTO_SETTINGS Settings settings = {};
    AUTO_SETTINGS Settings few = {};

    assert_null(parse(
        "pools = { a = { max_workers = \"auto\"; }; b = { max_workers = \"Auto\"; min_workers = 300; }; };",
        &settings));
    assert_int_equal(settings_find_pool(&settings, "a")->limits.max_workers, WORKERS_AUTO);
    assert_int_equal(settings_find_pool(&settings, "a")->limits.auto_max_workers, 256);
    assert_int_equal(settings_find_pool(&settings, "b")->limits.auto_max_workers, 300);
    assert_null(parse("max_total_workers = 20;" IN_POOL("max_workers = \"auto\";"), &few));
    assert_int_equal(few.pools[0].limits.auto_max_workers, 20);
}

TEST(a_file_as_people_save_it_reads_cleanly) {
    static const char *const files[] = {
        "stop_timeout = \"30s\";\r\n",
        "\ufeffstop_timeout = \"30 sec\";",
        "stop_timeout: 30\n# the end",
        "# a comment\rstop_timeout = 30.0;\r",
        "stop_timeout\u00a0=\t\"0.5 Minutes\" // it's \"odd\n",
        "/* \" */ stop_timeout = 30, pools = { a = {}, };",
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_SETTINGS Settings settings = {};
        assert_null(parse(files[i], &settings));
        assert_int_equal(settings.stop_timeout, 30 * SECOND);
        assert_non_null(settings_find_pool(&settings, "default"));
    }
}

static const char *const mistakes[][2] = {
    {IN_POOL("max_workers = 4294967298;"), ":3: 4294967298 is too large"},
    {IN_POOL("max_workers = 010;"), ":3: write 010 without the leading zero"},
    {IN_POOL("max_workers = 0x10;"), ":3: 0x10 is not a plain number"},
    {IN_POOL("max_workers = 4.0;"), ":3: max_workers takes \"auto\" or a whole number"},
    {IN_POOL("queue_size = 4.0;"), ":3: queue_size takes a whole number"},
    {IN_POOL("max_workers = 4; auto_max_workers = 8;"),
     ":3: auto_max_workers is for a pool that finds its own size"},
    {IN_POOL("max_workers = \"auto\"; auto_max_workers = 0;"), "must be from 1"},
    {IN_POOL("max_workers = \"auto\"; auto_max_workers = 2; min_workers = 3;"),
     "min_workers (3) is more than auto_max_workers (2)"},
    {IN_POOL("max_workers = \"4\";"), "without quotes"},
    {IN_POOL("max_jobs = 5;"), ":3: max_jobs is only for a pool with a handler"},
    {IN_POOL("handler = [];"), ":3: handler is a program and its arguments"},
    {IN_POOL("handler = \"python3 work.py\";"), "each a string of its own"},
    {IN_POOL("handler = [\"a\"]; directory = \"app\";"), "absolute"},
    {IN_POOL("handler = [\"a\"]; environment = [\"MODE\"];"), "NAME=VALUE"},
    {IN_POOL("handler = [\"a\"]; user = \"no-such-user\";"), "there is no user"},
    {IN_POOL("handler = [\"a\"]; prefetch = 0;"), "must be from 1"},
    {IN_POOL("handler = [\"a\"]; prefetch = \"yes\";"), "\"auto\" or a whole number"},
    {IN_POOL("max_workers = -1;"), "must be from 0"},
    {IN_POOL("max_workers = 2000;"), "more than max_total_workers"},
    {IN_POOL("Max_Workers = 1;"), "did you mean max_workers?"},
    {IN_POOL("max_workers = 1;\nmax_workers = 2;"), ":4: this name is already set"},
    {IN_POOL("min_workers = 3; max_workers = 2;"), ":3: min_workers (3) is more than max_workers (2)"},
    {IN_POOL("queue_size = 1,000;"), "without a comma"},
    {IN_POOL("kill_timeout = 10s;"), "needs quotes: \"10s\""},
    {IN_POOL("kill_timeout = never;"), "needs double quotes"},
    {IN_POOL("kill_timeout = '10s';"), "plain double quotes"},
    {IN_POOL("kill_timeout = \"1\" \"0s\";"), "side by side"},
    {IN_POOL("kill_timeout = \"soon\";"), "takes a duration"},
    {IN_POOL("stop_timeout = 1;"), "belongs at the top"},
    {IN_POOL("queue = \"fifo\";"), "takes \"bounded\", \"unbounded\" or \"handoff\""},
    {IN_POOL("queue = \"unbounded\"; queue_size = 5;"), "only a bounded queue"},
    {IN_POOL("queue = \"handoff\"; on_full = \"drop_oldest\";"), "no job for drop_oldest"},
    {IN_POOL("on_full = \"caller_runs\"; job_timeout = 5;"), "would escape job_timeout"},
    {IN_POOL("job_timeout = 0;"), "write \"never\""},
    {IN_POOL("log_max = 5000000000;"), "too large"},
    {IN_POOL("need = [\"gpu\"];"), ":3: there is no resource gpu"},
    {IN_POOL("need = \"r=2\";") "resources = { r = { slots = 1; }; };", "more of r than its 1 slot"},
    {"resources = { r = { slots = [\"0\" \"1\"]; }; };", "side by side"},
    {"resources = { r = { slots = [\"0,1\"]; }; };", "without a comma"},
    {"resources = { r = { slots = [\"0\", \"0\"]; }; };", "listed twice"},
    {"resources = { r = { slots = [1,4294967298]; }; };", "too large"},
    {"resources = { r = { env = \"R\"; }; };", "needs slots"},
    {"pools = { 2gpu = {}; };", "must begin with a letter"},
    {"stop_timeout =\n\npools = {};", ":1: a value is missing"},
    {IN_POOL("memory_max = \"1G\";"), ":3: memory_max cannot be enforced here: cgroup v2 has no memory"},
    {IN_POOL("memory_max = 512;"), "without a unit is bytes"},
    {IN_POOL("cpu_max = 2;"), "percentage"},
    {IN_POOL("cpu_max = \"150 %\"; on_full = \"caller_runs\";"), "would escape cpu_max"},
    {IN_POOL("nice = -1;"), "may not go below 0"},
    {IN_POOL("allow = [];"), "allow is empty"},
    {IN_POOL("allow = [\"root\", \"no-such\"];"), "there is no user no-such"},
    {"admin_group = \"no-such\";", ":1: there is no group no-such"},
    {"max_workers = 2;", "belongs inside a pool"},
    {"\n/* stop_timeout = 1;\n", ":2: this comment is never closed"},
    {"stop_timeout = 1;\n\" pools = {};\n", ":2: this string is not closed"},
    {"pools = {\n a = {\n};\n", ":1: this { is never closed"},
    {"pools { };", "needs an ="},
    {"[pools]\n", "no [sections]"},
    {"@include \"/\"\n", "@include is not supported"},
    {"\nstop_timeout = = 1;", ":2: cannot make sense of `stop_timeout = = 1;`"},
    {"stop_timeout =", "ends in the middle"},
};

TEST(a_mistake_is_named_with_its_line_and_its_fix) {
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        AUTO_SETTINGS Settings settings = {};
        AUTO_FREE char *mistake = parse(mistakes[i][0], &settings);
        assert_contains(mistake, mistakes[i][1]);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shipped_file_gives_the_defaults),
        cmocka_unit_test(values_as_people_write_them_read_cleanly),
        cmocka_unit_test(auto_max_workers_lies_between_min_workers_and_the_total),
        cmocka_unit_test(a_file_as_people_save_it_reads_cleanly),
        cmocka_unit_test(a_mistake_is_named_with_its_line_and_its_fix),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

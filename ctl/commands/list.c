/* `wpctl list`: prints jobs as a table, as JSON, or only their items. */
#include <inttypes.h>
#include <sysexits.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "commands/commands.h"
#include "proto/bytes.h"
#include "view/jobs.h"
#include "view/table.h"

/* A longer list is printed in parts, so that it begins soon and takes little memory. */
constexpr int ROWS_AT_ONCE = 5000;

static ShortText format_day_and_time(Usec time) {
    time_t seconds = time / SECOND, now = wall_now() / SECOND;
    struct tm then, today;
    ShortText out = {""};

    localtime_r(&seconds, &then);
    localtime_r(&now, &today);
    if (then.tm_year != today.tm_year)
        strftime(out.text, sizeof out.text, "%Y-%m-%d", &then);
    else
        strftime(out.text, sizeof out.text, then.tm_yday == today.tm_yday ? "%H:%M:%S" : "%b %d %H:%M",
                 &then);
    return out;
}

static ShortText format_exit(const json_t *job) {
    const char *signal = sigabbrev_np((int)integer_of(job, "signal"));
    ShortText out = {""};

    if (job_is(job, "failed") && signal)
        snprintf(out.text, sizeof out.text, "SIG%s", signal);
    else if (job_is(job, "failed") && !flag_of(job, "private"))
        snprintf(out.text, sizeof out.text, "%d", job_exit_code(job));
    return out;
}

/* The cells between the id and the command. */
static void add_details(Table *table, const json_t *job) {
    AUTO_FREE char *priority = xasprintf("%" PRId64, integer_of(job, "priority"));
    AUTO_FREE char *progress = describe_progress(job);
    AUTO_FREE char *reason = flag_of(job, "paused") || job_is(job, "cancelled") ? nullptr : brief_reason(job);
    const char *pool = text_of(job, "pool");
    Usec duration = job_duration(job);

    table_add(table, job_style(job), job_state_shown(job));
    table_add(table, STYLE_PLAIN, format_exit(job).text);
    table_add(table, integer_of(job, "uid") == geteuid() ? STYLE_FAINT : STYLE_PLAIN, text_of(job, "user"));
    table_add(table, streq(pool, "default") ? STYLE_FAINT : STYLE_PLAIN, pool);
    table_add(table, integer_of(job, "priority") ? STYLE_PLAIN : STYLE_FAINT, priority);
    table_add(table, STYLE_PLAIN, text_of(job, "label"));
    table_add(table, STYLE_PLAIN, format_day_and_time(time_of(job, "submitted")).text);
    table_add(table, STYLE_PLAIN, duration < 0 ? "" : format_duration(duration).text);
    table_add(table, STYLE_PLAIN, progress);
    table_add(table, STYLE_PLAIN, reason);
}

static void add_rows(Table *table, const json_t *jobs) {
    const json_t *command = nullptr, *commands = json_object_get(jobs, "commands");
    int64_t first = integer_of(jobs, "id");
    Focus focus = command_focus(jobs);
    AUTO_BUFFER Buffer id = {};
    size_t index = 0;

    json_array_foreach(commands, index, command) {
        buffer_resize(&id, 0);
        buffer_add_number(&id, first + (int64_t)index);
        table_add(table, STYLE_PLAIN, id.data);
        if (index == 0)
            add_details(table, jobs);
        else
            table_repeat(table, table->column_count - 2);
        table_add_focused(table, json_string_value(command), focus);
    }
}

static void print_item(const Options *options, const json_t *job) {
    AUTO_WORDS Words items = {};

    job_add_items(&items, job);
    FOR_EACH_WORD(item, &items) {
        if (!options->null && strpbrk(item, "\r\n"))
            die(EX_DATAERR, "the item of job %" PRId64 " holds a line break; use -0", integer_of(job, "id"));
        fputs(item, stdout);
        putchar(options->null ? '\0' : '\n');
    }
}

static json_t *list_parameters(const Options *options) {
    json_t *parameters = selection_parameters(options, !options->items || options->all);

    if (options->items ? options->json : options->null)
        usage_error("%s",
                    options->items ? "give either --items or --json, not both" : "-0 goes with --items");
    if (options->all)
        json_object_set_new(parameters, "all", json_true());
    return parameters;
}

static int run(const Options *options) {
    Column columns[] = {
        {"ID", .right_aligned = true},   {"STATE"},
        {"EXIT", .expendable = 1},       {"USER", .expendable = 2},
        {"POOL", .expendable = 3},       {"PRIO", true, .expendable = 6},
        {"LABEL", .expendable = 4},      {"SUBMITTED", .expendable = 5},
        {"TIME", true, .expendable = 2}, {"PROGRESS", .expendable = 1},
        {"REASON", .expendable = 1},     {"COMMAND"},
    };
    Table table = {columns, COUNT_OF(columns)};
    AUTO_CLIENT Client client = {options};
    json_t *parameters = list_parameters(options);
    bool selective = json_object_size(parameters) > options->all, partial = false;

    if (!options->json && !options->items)
        json_object_set_new(parameters, "brief", json_true());
    client_send(&client, "List", parameters, true, nullptr);
    do {
        json_auto_t *page = client_receive(&client);
        const json_t *job = nullptr;
        size_t index = 0;
        partial = flag_of(page, "partial");
        json_array_foreach(json_object_get(page, "jobs"), index, job) {
            if (options->json)
                print_json(job);
            else if (options->items)
                print_item(options, job);
            else
                add_rows(&table, job);
        }
        if (table.cells.count > 0 &&
            (!client.continues || table.cells.count >= ROWS_AT_ONCE * table.column_count))
            table_print(&table, client.continues);
    } while (client.continues);

    flush_output();
    if (!options->json && !options->items && !table.begun && isatty(STDOUT_FILENO))
        note(selective
                 ? options->all ? "no job matches" : "none of your jobs matches; --all includes other users'"
                 : "there are no jobs; queue one with `wpctl submit CMD`");
    if (partial && isatty(STDOUT_FILENO))
        note("only the running jobs, the next to start and the last to end are shown; --all lists every job");
    return EXIT_SUCCESS;
}

const Command command_list = {
    .name = "list",
    .arguments = "[JOBS]",
    .summary = "list jobs",
    .description =
        "Prints a row for each job. By default it lists the running jobs, the next 20 to start and\n"
        "the last 20 that ended. With --all or a selection it lists every match.",
    .examples = "  wpctl list\n"
                "  wpctl list --state unsuccessful\n"
                "  wpctl list --label nightly --json | jq .exit_code\n"
                "  wpctl list --label map-120 --state failed --items\n",
    .takes = TAKES_JSON | TAKES_POOL | TAKES_SELECTION | TAKES_ALL | TAKES_LISTING,
    .run = run,
};

/* Chooses the columns and the cells of a table of jobs. */
#include "view/job_table.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "view/jobs.h"

Table job_table_new() {
    static const Column columns[] = {
        {"ID", .right_aligned = true},   {"STATE"},
        {"EXIT", .expendable = 1},       {"USER", .expendable = 2},
        {"POOL", .expendable = 3},       {"PRIO", true, .expendable = 6},
        {"LABEL", .expendable = 4},      {"SUBMITTED", .expendable = 5},
        {"TIME", true, .expendable = 2}, {"PROGRESS", .expendable = 1},
        {"REASON", .expendable = 1},     {"COMMAND"},
    };
    Column *copy = xreallocarray(nullptr, COUNT_OF(columns), sizeof *copy);

    return (Table){memcpy(copy, columns, sizeof columns), COUNT_OF(columns)};
}

void job_table_free(Table *table) {
    free(table->columns);
}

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

static char *reason_cell(const json_t *job) {
    if (streq(job_state_shown(job), "paused"))
        return xstrdup(job_is(job, "running") ? "frozen" : "held");
    return job_is(job, "cancelled") ? nullptr : brief_reason(job);
}

/* The cells between the id and the command. */
static void add_details(Table *table, const json_t *job) {
    AUTO_FREE char *priority = xasprintf("%" PRId64, integer_of(job, "priority"));
    AUTO_FREE char *progress = describe_progress(job);
    AUTO_FREE char *reason = reason_cell(job);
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

void job_table_add(Table *table, const json_t *jobs) {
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

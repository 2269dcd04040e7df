/* Formats the daemon, its pools, workers and resources for `status` and `top`. */
#include "view/overview.h"

#include <inttypes.h>

#include "base/clock.h"
#include "client/client.h"
#include "view/jobs.h"
#include "view/table.h"

void print_daemon(const json_t *status) {
    AUTO_FREE char *socket = quoted_bytes_of(status, "socket");
    AUTO_FREE char *line = xasprintf("wpd %s, pid %" PRId64 ", up %s, at %s", text_of(status, "version"),
                                     integer_of(status, "pid"),
                                     format_duration(wall_now() - time_of(status, "started")).text, socket);

    print_wrapped(line, 0);
}

void print_load(const json_t *pool) {
    AUTO_BUFFER Buffer line = {};
    const char *name = text_of(pool, "name");
    int64_t workers = (int64_t)json_array_size(json_object_get(pool, "workers"));

    if (flag_of(pool, "paused"))
        buffer_add_text(&line, "paused, ");
    else if (seconds_of(pool, "rate_wait_seconds") >= SECOND)
        buffer_printf(&line, "next start in %s, ",
                      format_duration(seconds_of(pool, "rate_wait_seconds")).text);
    buffer_printf(&line, "%" PRId64 " running, %" PRId64 " queued, ", integer_of(pool, "running"),
                  integer_of(pool, "queued"));
    if (integer_of(pool, "retrying") > 0)
        buffer_printf(&line, "%" PRId64 " waiting (%" PRId64 " for a retry), ", integer_of(pool, "waiting"),
                      integer_of(pool, "retrying"));
    else if (integer_of(pool, "waiting") > 0)
        buffer_printf(&line, "%" PRId64 " waiting, ", integer_of(pool, "waiting"));
    if (integer_of(pool, "paused_jobs") > 0)
        buffer_printf(&line, "%" PRId64 " paused in all, ", integer_of(pool, "paused_jobs"));
    buffer_printf(&line, "%" PRId64 " worker%s (min %" PRId64 ", max %" PRId64, workers, plural(workers),
                  integer_of(pool, "min_workers"), integer_of(pool, "max_workers"));
    if (integer_of(pool, "auto_max_workers"))
        buffer_printf(&line, ", auto up to %" PRId64, integer_of(pool, "auto_max_workers"));
    if (integer_of(pool, "peak_workers") > workers)
        buffer_printf(&line, ", peak %" PRId64, integer_of(pool, "peak_workers"));
    if (integer_of(pool, "offset") != 0)
        buffer_printf(&line, ", offset %+" PRId64, integer_of(pool, "offset"));
    buffer_add_char(&line, ')');
    if (integer_of(pool, "blocked") > 0)
        buffer_printf(&line, "; full, with %" PRId64 " waiting for room", integer_of(pool, "blocked"));
    printf("\n%s%s%s: ", style_on(STYLE_BOLD), name, style_off(STYLE_BOLD));
    print_wrapped(line.data, strlen(name) + 2);
}

void print_counters(const json_t *pool) {
    json_t *counters = json_object_get(pool, "counters");
    AUTO_BUFFER Buffer line = {};
    const char *name = nullptr;
    const json_t *count = nullptr;

    json_object_foreach(counters, name, count)
        if (json_integer_value(count) > 0)
            buffer_printf(&line, "%s%" PRId64 " %s", line.size ? ", " : "",
                          (int64_t)json_integer_value(count), name);
    if (line.size == 0)
        return;
    fputs("  ", stdout);
    print_wrapped(line.data, 2);
}

static void add_span(Buffer *line, const json_t *object, const char *key) {
    Usec span = seconds_of(object, key);

    if (span > 0 && span < MSEC)
        buffer_printf(line, "%.2fms", (double)span / MSEC);
    else
        buffer_add_text(line, format_duration(span).text);
}

static void add_percentiles(Buffer *line, const char *verb, const json_t *durations) {
    buffer_printf(line, "; %s ", verb);
    add_span(line, durations, "p50");
    buffer_add_text(line, " (p95 ");
    add_span(line, durations, "p95");
    buffer_add_char(line, ')');
}

static void print_indented(Style style, Buffer *line) {
    if (line->size > 0) {
        printf("  %s", style_on(style));
        print_wrapped(line->data, 2);
        fputs(style_off(style), stdout);
    }
    buffer_free(line);
}

void print_measures(const json_t *pool) {
    double rate = json_number_value(json_object_get(pool, "throughput"));
    Buffer line = {};

    if (integer_of(json_object_get(pool, "run_seconds"), "count") > 0) {
        buffer_printf(&line, "last minute %.0f%% busy, %.*f jobs/%s",
                      100 * json_number_value(json_object_get(pool, "utilisation")), rate >= 1 && rate < 10,
                      rate < 1 ? 60 * rate : rate, rate < 1 ? "min" : "s");
        add_percentiles(&line, "wait", json_object_get(pool, "wait_seconds"));
        add_percentiles(&line, "run", json_object_get(pool, "run_seconds"));
    }
    print_indented(STYLE_PLAIN, &line);
    if (seconds_of(pool, "oldest_seconds") > 0)
        buffer_printf(&line, "oldest queued for %s",
                      format_duration(seconds_of(pool, "oldest_seconds")).text);
    if (line.size > 0 && seconds_of(pool, "time_left_seconds") > 0)
        buffer_printf(&line, "; about %s left",
                      format_duration((seconds_of(pool, "time_left_seconds") / SECOND + 1) * SECOND).text);
    print_indented(STYLE_PLAIN, &line);
    if (text_of(pool, "sizing"))
        buffer_add_text(&line, text_of(pool, "sizing"));
    print_indented(STYLE_PLAIN, &line);
    if (text_of(pool, "advice"))
        buffer_add_text(&line, text_of(pool, "advice"));
    print_indented(STYLE_WARNING, &line);
}

static Style worker_style(const char *state) {
    if (streq(state, "busy"))
        return STYLE_ACTIVE;
    return streq(state, "leaked") ? STYLE_BAD : streq(state, "retiring") ? STYLE_WARNING : STYLE_PLAIN;
}

static char *remark_on(const json_t *worker, bool has_handler) {
    AUTO_FREE char *holdings = describe_holdings(worker);
    AUTO_FREE char *progress = describe_progress(worker);
    AUTO_WORDS Words parts = {};
    Buffer remark = {};

    if (progress)
        words_add(&parts, progress);
    if (holdings)
        words_add(&parts, holdings);
    if (flag_of(worker, "paused"))
        words_add(&parts, "paused");
    if (flag_of(worker, "lends"))
        words_add(&parts, "waiting");
    if (integer_of(worker, "running") > 1)
        words_printf(&parts, "and %" PRId64 " more", integer_of(worker, "running") - 1);
    if (integer_of(worker, "ahead") > 0)
        words_printf(&parts, "%" PRId64 " prefetched", integer_of(worker, "ahead"));
    if (has_handler && streq(text_of(worker, "state"), "starting"))
        words_add(&parts, "no ready line yet");
    buffer_add_joined(&remark, &parts, ", ");
    return remark.data;
}

void print_workers(const json_t *pool, size_t lines_max) {
    const json_t *workers = json_object_get(pool, "workers");
    size_t count = json_array_size(workers), shown = count <= lines_max ? count : MAX(lines_max, 1) - 1;
    Column columns[] = {
        {0}, {0}, {0}, {.right_aligned = true, .expendable = 1}, {.expendable = 1}, {.expendable = 2}, {0}};
    Table table = {columns, COUNT_OF(columns), .indent = 2};

    for (size_t index = 0; index < shown; index++) {
        const json_t *worker = json_array_get(workers, index);
        AUTO_FREE char *job =
            integer_of(worker, "job") ? xasprintf("job %" PRId64, integer_of(worker, "job")) : nullptr;
        AUTO_FREE char *remark = remark_on(worker, flag_of(pool, "handler"));
        table_add(&table, STYLE_PLAIN, text_of(worker, "name"));
        table_add(&table, worker_style(text_of(worker, "state")), text_of(worker, "state"));
        table_add(&table, STYLE_PLAIN, job);
        table_add(&table, STYLE_PLAIN, format_duration(seconds_of(worker, "seconds")).text);
        table_add(&table, STYLE_PLAIN, text_of(worker, "user"));
        table_add(&table, STYLE_PLAIN, remark);
        table_add_focused(&table, text_of(worker, "command"), command_focus(worker));
    }
    table_print(&table, false);
    if (shown > 0 && shown < count)
        printf("  and %zu more\n", count - shown);
}

void print_resources(const json_t *status) {
    const json_t *resource = nullptr;
    size_t index = 0;

    json_array_foreach(json_object_get(status, "resources"), index, resource)
        printf("%s%s%s%s: %" PRId64 " of %" PRId64 " slots taken\n", index == 0 ? "\n" : "",
               style_on(STYLE_BOLD), text_of(resource, "name"), style_off(STYLE_BOLD),
               integer_of(resource, "taken"), integer_of(resource, "slots"));
}

void print_attention(const json_t *status) {
    const json_t *notice = nullptr;
    size_t index = 0;

    json_array_foreach(json_object_get(status, "attention"), index, notice) {
        printf("%s%s!%s ", index == 0 ? "\n" : "", style_on(STYLE_WARNING), style_off(STYLE_WARNING));
        print_wrapped(json_string_value(notice), 2);
    }
}

/* Keeps the recent figures of each pool, and prints them as charts among the pools' status. */
#include "view/dashboard.h"

#include <unistd.h>

#include "base/clock.h"
#include "client/client.h"
#include "view/overview.h"
#include "view/terminal.h"

constexpr int POINTS_MAX = 120;
constexpr int CAPTION_WIDTH = 22;
constexpr int LINES_PER_POOL = 8; /* not counting its workers */

static void add_point(json_t *chart, const char *series, double value) {
    json_t *points = json_object_get(chart, series);

    json_array_append_new(points, json_real(value));
    if (json_array_size(points) > POINTS_MAX)
        json_array_remove(points, 0);
}

static void note_pool(Dashboard *dashboard, const json_t *pool, Usec interval) {
    const char *name = text_of(pool, "name");
    int64_t attempts = integer_of(json_object_get(pool, "run_seconds"), "count");

    if (!json_object_get(dashboard->charts, name))
        json_object_set_new(dashboard->charts, name,
                            json_pack("{s[] s[] s[]}", "ended/s", "running", "queued"));

    json_t *chart = json_object_get(dashboard->charts, name);
    double ended = (double)MAX(attempts - integer_of(chart, "attempts"), 0);
    add_point(chart, "ended/s",
              json_object_get(chart, "attempts") ? ended * SECOND / (double)interval
                                                 : json_number_value(json_object_get(pool, "throughput")));
    add_point(chart, "running", (double)integer_of(pool, "running"));
    add_point(chart, "queued", (double)integer_of(pool, "queued"));
    json_object_set_new(chart, "attempts", json_integer(attempts));
}

void dashboard_chart(Dashboard *dashboard) {
    Usec now = monotonic_now();
    const json_t *pool = nullptr;
    size_t index = 0;

    json_array_foreach(json_object_get(dashboard->status, "pools"), index, pool)
        note_pool(dashboard, pool, now - dashboard->charted_at);
    dashboard->charted_at = now;
}

static bool speaks_utf8() {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *locale = getenv(variables[i]);
        if (locale && *locale)
            return strcasestr(locale, "utf");
    }
    return false;
}

/* Each chart is scaled to its own highest value. */
static void print_chart(const json_t *chart, const char *series) {
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[] = {"_", ".", ".", "-", "-", "=", "=", "#"};
    const json_t *points = json_object_get(chart, series);
    size_t count = json_array_size(points), width = terminal_width(STDOUT_FILENO);
    size_t first = count - MIN(count, MAX(width, CAPTION_WIDTH) - CAPTION_WIDTH);
    double highest = 0, latest = json_real_value(json_array_get(points, count - 1));

    for (size_t i = first; i < count; i++)
        highest = MAX(highest, json_real_value(json_array_get(points, i)));
    printf("  %-8s%10.*f  %s", series, latest > 0 && latest < 10 && strchr(series, '/') ? 1 : 0, latest,
           style_on(STYLE_ACTIVE));
    for (size_t i = first; i < count; i++) {
        double value = json_real_value(json_array_get(points, i));
        fputs((speaks_utf8() ? blocks : letters)[value > 0 ? 1 + (size_t)(value / highest * 6.49) : 0],
              stdout);
    }
    printf("%s\n", style_off(STYLE_ACTIVE));
}

static bool is_quiet(const json_t *pool) {
    return json_array_size(json_object_get(pool, "workers")) + (size_t)integer_of(pool, "queued") == 0;
}

/* What needs attention comes early, where a short screen cannot cut it off. */
void dashboard_print(const Dashboard *dashboard, size_t rows) {
    const json_t *pools = json_object_get(dashboard->status, "pools"), *pool = nullptr;
    size_t index = 0, active = 0;

    if (!dashboard->status) {
        print_wrapped("The daemon does not answer. This goes on when it is back; q quits.", 0);
        return;
    }
    print_daemon(dashboard->status);
    print_attention(dashboard->status);
    json_array_foreach(pools, index, pool)
        active += !is_quiet(pool);
    size_t share = (rows - MIN(rows, 2 + 2 * (json_array_size(pools) - active))) / MAX(active, 1);
    json_array_foreach(pools, index, pool) {
        const json_t *chart = json_object_get(dashboard->charts, text_of(pool, "name"));
        print_load(pool);
        if (is_quiet(pool))
            continue;
        print_measures(pool);
        print_chart(chart, "ended/s");
        print_chart(chart, "running");
        print_chart(chart, "queued");
        print_workers(pool, share - MIN(share, LINES_PER_POOL));
    }
    print_resources(dashboard->status);
}

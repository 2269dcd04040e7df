/* `wpctl metrics`: prints the status in Prometheus's text format. The names of pools and resources never
 * need escaping in that format. */
#include <inttypes.h>

#include "client/client.h"
#include "commands/commands.h"
#include "view/prometheus.h"
#include "view/terminal.h"

/* A metric with one sample for each pool. */
typedef struct Metric {
    const char *name, *key;
    bool in_counters;
    const char *help;
} Metric;

static const Metric metrics[] = {
    {"min_workers", "min_workers", false, "The lower bound on workers."},
    {"max_workers", "max_workers", false, "The upper bound on workers."},
    {"peak_workers", "peak_workers", false, "The most workers since the daemon started."},
    {"advised_max_workers", "advised_max_workers", false, "A better upper bound, if one is known."},
    {"paused", "paused", false, "Whether the pool is paused."},
    {"jobs_running", "running", false, "Jobs that are running."},
    {"jobs_queued", "queued", false, "Jobs that wait for a worker or a resource."},
    {"jobs_waiting", "waiting", false, "Jobs that wait for a time or for other jobs."},
    {"jobs_retrying", "retrying", false, "Waiting jobs that are to be tried again."},
    {"jobs_paused", "paused_jobs", false, "Jobs that are held or frozen."},
    {"failures_in_a_row", "failures_in_a_row", false,
     "Attempts that have failed since the last one succeeded."},
    {"attempts_failed_total", "attempts_failed", false, "Attempts that failed, timed out or were put off."},
    {"auto_max_workers", "auto_max_workers", false, "The most that max_workers can become by itself."},
    {"queue_size", "queue_size", false, "How many unstarted jobs each user may have."},
    {"oldest_job_age_seconds", "oldest_seconds", false, "How long the oldest queued job has been queued."},
    {"backlog_seconds", "time_left_seconds", false, "About how long the queued jobs will take."},
    {"utilisation_ratio", "utilisation", false, "The share of max_workers that was busy in the last minute."},
    {"throughput", "throughput", false, "Attempts that ended each second, over the last minute."},
    {"busy_seconds_total", "busy_seconds", false, "Time that workers have spent on jobs."},
    {"jobs_submitted_total", "submitted", true, "Jobs that were accepted."},
    {"jobs_rejected_total", "rejected", true, "Jobs that a full queue refused."},
    {"jobs_retried_total", "retried", true, "Jobs that were queued again, by their retries or by hand."},
    {"workers_reaped_total", "reaped", true, "Workers that ended because they were idle."},
    {"workers_replaced_total", "replaced", true, "Workers that leaked, or whose handlers failed."},
};

/* `label` may be NULL. A value that is not known is left out. */
static void print_sample(const char *name, const json_t *pool, const char *label, const char *label_value,
                         const json_t *value) {
    if (!json_is_number(value) && !json_is_boolean(value))
        return;
    printf("wpd_%s{pool=\"%s\"", name, text_of(pool, "name"));
    if (label)
        printf(",%s=\"%s\"", label, label_value);
    printf("} %.15g\n", json_is_boolean(value) ? json_is_true(value) : json_number_value(value));
}

#define FOR_EACH_POOL(pool, status)                                                                          \
    for (size_t i = 0; ((pool) = json_array_get(json_object_get(status, "pools"), i)); i++)

static void print_plain(const json_t *status, const Metric *metric) {
    const json_t *pool = nullptr;

    print_metric_heading(metric->name, strstr(metric->name, "_total") ? "counter" : "gauge", metric->help);
    FOR_EACH_POOL(pool, status)
        print_sample(
            metric->name, pool, nullptr, nullptr,
            json_object_get(metric->in_counters ? json_object_get(pool, "counters") : pool, metric->key));
}

static void print_endings(const json_t *status) {
    static const char *const states[] = {"succeeded", "failed",  "timed_out",  "cancelled",
                                         "dropped",   "skipped", "interrupted"};
    const json_t *pool = nullptr;

    print_metric_heading("jobs_ended_total", "counter", "Jobs that have ended, by how.");
    FOR_EACH_POOL(pool, status)
        for (size_t state = 0; state < COUNT_OF(states); state++)
            print_sample("jobs_ended_total", pool, "state", states[state],
                         json_object_get(json_object_get(pool, "counters"), states[state]));
}

static void print_workers(const json_t *status) {
    static const char *const states[] = {"starting", "idle", "busy", "retiring", "leaked"};
    const json_t *pool = nullptr, *worker = nullptr;
    size_t index = 0;

    print_metric_heading("workers", "gauge", "Workers, by their state.");
    FOR_EACH_POOL(pool, status)
        for (size_t state = 0; state < COUNT_OF(states); state++) {
            json_auto_t *count = json_integer(0);
            json_array_foreach(json_object_get(pool, "workers"), index, worker)
                json_integer_set(count,
                                 json_integer_value(count) + streq(text_of(worker, "state"), states[state]));
            print_sample("workers", pool, "state", states[state], count);
        }
    print_metric_heading("handler_failing", "gauge", "Whether the pool's handler fails to start.");
    FOR_EACH_POOL(pool, status)
        print_sample("handler_failing", pool, nullptr, nullptr, json_boolean(text_of(pool, "start_failure")));
}

static void print_summary(const json_t *status, const char *key, const char *help) {
    static const char *const quantiles[][2] = {{"0.5", "p50"}, {"0.95", "p95"}, {"0.99", "p99"}};
    AUTO_FREE char *name = xasprintf("job_%s", key);
    AUTO_FREE char *sum = xasprintf("%s_sum", name);
    AUTO_FREE char *count = xasprintf("%s_count", name);
    const json_t *pool = nullptr;

    print_metric_heading(name, "summary", help);
    FOR_EACH_POOL(pool, status) {
        const json_t *durations = json_object_get(pool, key);
        for (size_t quantile = 0; quantile < COUNT_OF(quantiles); quantile++)
            print_sample(name, pool, "quantile", quantiles[quantile][0],
                         json_object_get(durations, quantiles[quantile][1]));
        print_sample(sum, pool, nullptr, nullptr, json_object_get(durations, "sum"));
        print_sample(count, pool, nullptr, nullptr, json_object_get(durations, "count"));
    }
}

static void print_resources(const json_t *status, const char *key, const char *help) {
    AUTO_FREE char *name = xasprintf("resource_%s", key);
    const json_t *resource = nullptr;
    size_t index = 0;

    print_metric_heading(name, "gauge", help);
    json_array_foreach(json_object_get(status, "resources"), index, resource)
        printf("wpd_%s{resource=\"%s\"} %" PRId64 "\n", name, text_of(resource, "name"),
               integer_of(resource, key));
}

static int run(const Options *options) {
    AUTO_CLIENT Client client = {options};

    require_no_words(options);
    json_auto_t *status = client_call(&client, "Status", json_pack("{ss*}", "pool", options->pool));
    if (options->json) {
        print_json(status);
        return EXIT_SUCCESS;
    }
    print_metric_heading("up", "gauge", "Whether the daemon answered.");
    puts("wpd_up 1");
    print_metric_heading("start_time_seconds", "gauge", "When the daemon started, and its counters with it.");
    printf("wpd_start_time_seconds %" PRId64 "\n", time_of(status, "started") / SECOND);
    print_metric_heading("store_healthy", "gauge",
                         "Whether the store is written without failure or long delay.");
    printf("wpd_store_healthy %d\n", flag_of(status, "store_healthy"));
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        print_plain(status, &metrics[i]);
    print_endings(status);
    print_workers(status);
    print_summary(status, "wait_seconds", "How long attempts were queued.");
    print_summary(status, "run_seconds", "How long attempts ran.");
    print_resources(status, "slots", "The slots that a resource has.");
    print_resources(status, "taken", "Those that are held.");
    return EXIT_SUCCESS;
}

const Command command_metrics = {
    .name = "metrics",
    .arguments = "",
    .summary = "print the pools' figures for Prometheus",
    .description =
        "Prints each pool's figures in Prometheus's text format. wpd-metrics.timer keeps them in a file\n"
        "for node_exporter.",
    .examples = "  wpctl metrics | grep wpd_jobs_queued\n",
    .takes = TAKES_JSON | TAKES_POOL,
    .run = run,
};

/* `wpd-redis metrics`: prints the stream's status in Prometheus's text format. */
#include "client/client.h"
#include "redis/commands.h"
#include "view/prometheus.h"

typedef struct Metric {
    const char *name, *key, *type, *help;
} Metric;

static const Metric of_the_stream[] = {
    {"stream_waiting", "waiting", "gauge", "Entries that wait for a machine."},
    {"stream_delayed", "delayed", "gauge", "Entries that are put off by a delay, a retry or a key."},
    {"stream_taken", "taken", "gauge", "Entries that a machine has."},
    {"stream_results", "results", "gauge", "Results that are kept."},
    {"stream_dead", "dead", "gauge", "Entries that were malformed, or were lost too often."},
    {"stream_oldest_age_seconds", "oldest_seconds", "gauge",
     "How long ago the oldest unfinished entry came."},
};

static const Metric of_a_machine[] = {
    {"stream_machine_workers", "workers", "gauge", "How many entries the machine has room for."},
    {"stream_machine_taken", "taken", "gauge", "Entries that the machine has."},
    {"stream_machine_finished_total", "finished", "counter", "Outcomes that its feeder has reported."},
    {"stream_machine_silent_seconds", "silent_seconds", "gauge", "How long ago it was last heard from."},
};

/* `machine` is NULL for a metric of the stream. */
static void print_sample(const Metric *metric, const json_t *status, const json_t *machine) {
    printf("wpd_%s{", metric->name);
    print_metric_label("stream", text_of(status, "stream"));
    if (machine) {
        putchar(',');
        print_metric_label("machine", text_of(machine, "name"));
    }
    printf("} %.15g\n", json_number_value(json_object_get(machine ? machine : status, metric->key)));
}

static int run(const Options *options) {
    const json_t *machine = nullptr;
    size_t index = 0;

    require_no_words(options);

    json_auto_t *status = describe_stream(options);
    for (const Metric *metric = of_the_stream; metric < of_the_stream + COUNT_OF(of_the_stream); metric++) {
        print_metric_heading(metric->name, metric->type, metric->help);
        print_sample(metric, status, nullptr);
    }
    for (const Metric *metric = of_a_machine; metric < of_a_machine + COUNT_OF(of_a_machine); metric++) {
        print_metric_heading(metric->name, metric->type, metric->help);
        json_array_foreach(json_object_get(status, "machines"), index, machine)
            print_sample(metric, status, machine);
    }
    return EXIT_SUCCESS;
}

const Command command_stream_metrics = {
    .name = "metrics",
    .arguments = "",
    .summary = "print the stream's figures for Prometheus",
    .description = "Prints the figures of `status` in Prometheus's text format.",
    .examples = "  wpd-redis metrics --url redis://queue --stream images\n",
    .run = run,
};

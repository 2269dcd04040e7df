/* `wpctl retry`, `prioritize` and `clean`. Each changes a selection of jobs with one call, and prints the
 * counts. */
#include <inttypes.h>

#include "client/client.h"
#include "commands/commands.h"
#include "view/jobs.h"

static void print_count(const char *remark, const json_t *reply, const char *key) {
    if (integer_of(reply, key) > 0)
        printf("; %" PRId64 " %s", integer_of(reply, key), remark);
}

/* Takes the reference to `parameters`. Returns NULL if the reply has been printed as JSON. */
static json_t *change(const Options *options, const char *method, json_t *parameters) {
    AUTO_CLIENT Client client = {options,
                                 .unknown_if_lost = "how far that got; see `wpctl list` when it is back"};
    json_auto_t *reply = client_call(&client, method, parameters);

    if (options->json)
        print_json(reply);
    return options->json ? nullptr : TAKE(reply);
}

static void print_left_out(const json_t *runs) {
    const json_t *run = nullptr;
    size_t index = 0;

    json_array_foreach(runs, index, run) {
        printf("job %" PRId64, integer_of(run, "id"));
        if (integer_of(run, "count") > 1)
            printf(" (and the %" PRId64 " after it)", integer_of(run, "count") - 1);
        printf(": %s\n", text_of(run, "reason"));
    }
}

static int retry(const Options *options) {
    json_auto_t *reply = change(options, "Retry", selection_parameters(options, false));
    int64_t count = integer_of(reply, "retried");

    if (!reply)
        return EXIT_SUCCESS;
    printf("retried %" PRId64 " job%s", count, plural(count));
    print_count("of them had been skipped because of the others", reply, "dependents");
    print_count("left out", reply, "blocked");
    print_count("had not ended", reply, "unfinished");
    putchar('\n');
    print_left_out(json_object_get(reply, "left_out"));
    return EXIT_SUCCESS;
}

static int prioritize(const Options *options) {
    Options rest = *options;
    const char *number = options->negative_number;

    if (!number && rest.word_count > 0) {
        number = *rest.words++;
        rest.word_count--;
    }
    if (!number)
        usage_error("say what priority, and then which jobs");

    int priority = parse_priority(number);
    json_t *parameters = selection_parameters(&rest, false);
    json_object_set_new(parameters, "priority", json_integer(priority));
    json_auto_t *reply = change(options, "Prioritize", parameters);
    int64_t count = integer_of(reply, "changed");
    if (!reply)
        return EXIT_SUCCESS;
    printf("gave %" PRId64 " job%s the priority %d", count, plural(count), priority);
    print_count("had already started", reply, "started");
    putchar('\n');
    return EXIT_SUCCESS;
}

static int clean(const Options *options) {
    json_t *parameters = selection_parameters(options, options->all);

    json_object_set_new(parameters, "all", json_boolean(options->all));
    json_auto_t *reply = change(options, "Clean", parameters);
    int64_t count = integer_of(reply, "removed");
    if (!reply)
        return EXIT_SUCCESS;
    printf("deleted %" PRId64 " job%s", count, plural(count));
    print_count("had not ended", reply, "unfinished");
    print_count("kept because a client or a job waits for them", reply, "awaited");
    putchar('\n');
    return EXIT_SUCCESS;
}

const Command command_retry = {
    .name = "retry",
    .arguments = "JOBS",
    .summary = "queue ended jobs again",
    .description =
        "Queues ended jobs again under the same ids, along with the jobs that were skipped because of\n"
        "them. A selection leaves out jobs that succeeded, unless --state asks for them.",
    .examples = "  wpctl retry 17\n"
                "  wpctl retry --label map-120 && wpctl wait --label map-120\n",
    .takes = TAKES_JSON | TAKES_POOL | TAKES_SELECTION,
    .run = retry,
};

const Command command_prioritize = {
    .name = "prioritize",
    .arguments = "N JOBS",
    .summary = "change the priority of jobs that have not started",
    .description =
        "Sets the priority of jobs that have not started. Among your own jobs, those with a higher\n"
        "priority run first. The default is 0.",
    .examples = "  wpctl prioritize 10 17\n"
                "  wpctl prioritize -5 --label backfill\n",
    .takes = TAKES_JSON | TAKES_POOL | TAKES_SELECTION | TAKES_NEGATIVE_NUMBER,
    .run = prioritize,
};

const Command command_clean = {
    .name = "clean",
    .arguments = "JOBS",
    .summary = "delete ended jobs and their output",
    .description =
        "Deletes ended jobs and their output, except those that a client or another job still waits\n"
        "for. --all selects all your jobs, or everyone's if you are root.",
    .examples = "  wpctl clean --state succeeded\n"
                "  wpctl clean --label map-120\n",
    .takes = TAKES_JSON | TAKES_POOL | TAKES_SELECTION | TAKES_ALL,
    .run = clean,
};

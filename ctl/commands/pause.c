/* `wpctl pause` and `wpctl resume`. */
#include <inttypes.h>

#include "commands/commands.h"
#include "view/jobs.h"

constexpr int POLL_INTERVAL_MSEC = 250;

static bool any_job_runs(const Options *options) {
    AUTO_CLIENT Client client = {options};
    json_auto_t *status = client_call(&client, "Status", json_pack("{ss*}", "pool", options->pool));
    const json_t *pool = nullptr;
    size_t index = 0;

    json_array_foreach(json_object_get(status, "pools"), index, pool)
        if (integer_of(pool, "running") > 0)
            return true;
    return false;
}

/* Waits until no job runs. Wait alone is not enough: a job that is queued again for a retry does not end
 * while its pool is paused. So this polls the status too. */
static void await_quiet(Client *client, json_t *running) {
    client->unknown_if_lost = nullptr;
    client_send(client, "Wait", json_pack("{sO}", "ids", running), false, nullptr);
    while (!client_await(client, -1, POLL_INTERVAL_MSEC))
        if (!any_job_runs(client->options))
            return;
    json_decref(client_receive(client));
}

static int set_paused(const Options *options, bool paused) {
    AUTO_CLIENT Client client = {options, .unknown_if_lost = "whether the pool changed; see `wpctl status`"};
    const json_t *name = nullptr;
    size_t index = 0;

    require_no_words(options);
    json_auto_t *reply =
        client_call(&client, "SetPaused", json_pack("{ss* sb}", "pool", options->pool, "paused", paused));
    json_t *running = json_object_get(reply, "running");
    if (options->json)
        print_json(reply);
    else
        json_array_foreach(json_object_get(reply, "pools"), index, name)
            printf("%s: %s\n", json_string_value(name), paused ? "paused" : "resumed");
    flush_output();

    if (options->wait && json_array_size(running) > 0)
        await_quiet(&client, running);
    return EXIT_SUCCESS;
}

static int run_pause(const Options *options) {
    return set_paused(options, true);
}

static int run_resume(const Options *options) {
    return set_paused(options, false);
}

const Command command_pause = {
    .name = "pause",
    .arguments = "[--wait]",
    .summary = "start no more jobs, but go on accepting them",
    .description =
        "Pauses every pool, or the one named with -p. Running jobs continue. The pause lasts until\n"
        "you run resume, even if the daemon restarts.",
    .examples = "  wpctl pause -p gpu\n"
                "  wpctl pause --wait && reboot\n",
    .takes = TAKES_JSON | TAKES_POOL | TAKES_WAIT,
    .run = run_pause,
};

const Command command_resume = {
    .name = "resume",
    .arguments = "",
    .summary = "let paused pools start jobs again",
    .description = "Resumes every pool, or the one named with -p.",
    .examples = "  wpctl resume\n"
                "  wpctl resume -p gpu\n",
    .takes = TAKES_JSON | TAKES_POOL,
    .run = run_resume,
};

/* `wpctl wait`: waits for jobs to end, and exits according to their outcomes. */
#include <inttypes.h>

#include "commands/commands.h"
#include "view/jobs.h"

static void note_failures(const json_t *reply, int64_t unsuccessful) {
    const json_t *job = NULL;
    size_t index = 0;

    json_array_foreach(json_object_get(reply, "jobs"), index, job)
        if (!job_is(job, "succeeded"))
            note_job_ending(job);
    if (unsuccessful > 0 && integer_of(reply, "total") > 1)
        note("%" PRId64 " of %" PRId64 " jobs did not succeed", unsuccessful, integer_of(reply, "total"));
}

/* The daemon first replies with the jobs that the selection matched. After a restart the call is repeated
 * with those, because the selection might match other jobs by then. */
static json_t *wait_across_restarts(Client *client, json_t *parameters) {
    json_t *reply = NULL;

    while (!reply) {
        client_send(client, "Wait", json_incref(parameters), true, NULL);
        while ((reply = client_receive_or_reconnect(client)) && client->continues) {
            json_decref(parameters);
            parameters = reply;
        }
    }
    json_decref(parameters);
    return reply;
}

static int run(const Options *options) {
    AUTO_CLIENT Client client = {options};
    json_t *parameters = selection_parameters(options, options->idle);

    json_object_set_new(parameters, "idle", json_boolean(options->idle));
    json_auto_t *reply = wait_across_restarts(&client, parameters);
    int64_t unsuccessful =
        integer_of(reply, "total") - integer_of(json_object_get(reply, "counts"), "succeeded");
    bool cut_short = flag_of(reply, "input_cut_short");

    if (options->json)
        print_json(reply);
    else
        note_failures(reply, unsuccessful);
    if (cut_short)
        note_input_cut_short();
    if (selects_one_id(options))
        return job_exit_code(json_array_get(json_object_get(reply, "jobs"), 0));
    return unsuccessful > 0 || cut_short ? EXIT_FAILURE : EXIT_SUCCESS;
}

const Command command_wait = {
    .name = "wait",
    .arguments = "JOBS",
    .summary = "wait until jobs have ended",
    .description =
        "Waits until the jobs have ended. Jobs that had already ended count too. With one id, exits\n"
        "with that job's status. Otherwise exits 1 unless all the jobs succeeded.",
    .examples = "  wpctl wait 17 18\n"
                "  wpctl wait --label nightly && echo all well\n"
                "  wpctl wait --idle; systemctl suspend\n",
    .takes = TAKES_JSON | TAKES_POOL | TAKES_SELECTION | TAKES_IDLE,
    .run = run,
};

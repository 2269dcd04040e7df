/* `wpctl reload`: applies wpd.conf, and can restart a pool's handlers. */
#include <inttypes.h>
#include <sysexits.h>

#include "commands/commands.h"
#include "view/jobs.h"

/* A user who may not reload the file may still restart a pool's handlers. So with `only_if_allowed`, a
 * refusal is not an error. */
static json_t *reload(Client *client, bool only_if_allowed) {
    Failure failure = {};

    client_send(client, "Reload", json_object(), false, nullptr);
    json_t *reply = client_try_receive(client, &failure);
    if (!reply && !(only_if_allowed && failure.exit_code == EX_NOPERM))
        die(failure.exit_code, "%s", failure.message);
    failure_clear(&failure);
    return reply ? reply : json_pack("{s[]}", "changes");
}

static int run(const Options *options) {
    AUTO_CLIENT Client client = {options, .unknown_if_lost =
                                              "whether the file was applied; the next start applies it"};
    const json_t *change = nullptr;
    size_t index = 0;

    require_no_words(options);
    json_auto_t *reply = reload(&client, options->restart);
    const json_t *changes = json_object_get(reply, "changes");
    if (!options->json)
        json_array_foreach(changes, index, change)
            puts(json_string_value(change));
    flush_output();
    if (options->restart)
        json_object_update_new(reply,
                               client_call(&client, "Restart", json_pack("{ss}", "pool", options->restart)));

    int64_t replaced = integer_of(reply, "replaced");
    if (options->json)
        print_json(reply);
    else if (options->restart)
        printf("%s: replaced %" PRId64 " handler%s\n", text_of(reply, "pool"), replaced, plural(replaced));
    else if (json_array_size(changes) == 0)
        puts("nothing changed");
    return EXIT_SUCCESS;
}

const Command command_reload = {
    .name = "reload",
    .arguments = "",
    .summary = "apply the edited wpd.conf",
    .description =
        "Applies the whole configuration file, or none of it if it has an error. Prints what changed\n"
        "or what is wrong. Running jobs are not disturbed. After a deploy, use --restart to replace a\n"
        "pool's handlers. If a new handler does not start, the old ones stay and reload exits 1.",
    .examples = "  sudoedit /etc/wpd/wpd.conf && sudo wpctl reload\n"
                "  git pull && wpctl reload --restart thumbnails\n",
    .takes = TAKES_JSON | TAKES_RESTART,
    .run = run,
};

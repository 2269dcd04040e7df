#include "commands.h"
#include "jobs.h"

static int run(const Options *options) {
    AUTO_CLIENT Client client = {options,
                                 .unknown_if_lost = "whether the file was applied; it is at the next start"};
    const json_t *change = NULL;
    size_t index = 0;

    require_no_words(options);
    json_auto_t *reply = client_call(&client, "Reload", json_object());
    const json_t *changes = json_object_get(reply, "changes");
    if (options->json)
        print_json(reply);
    else if (json_array_size(changes) == 0)
        puts("nothing changed");
    else
        json_array_foreach(changes, index, change)
            puts(json_string_value(change));
    return EXIT_SUCCESS;
}

const Command command_reload = {
    .name = "reload",
    .arguments = "",
    .summary = "apply the edited wpd.conf",
    .description =
        "Applies the configuration file whole or not at all, and prints what changed or what is wrong.\n"
        "No running job is disturbed.",
    .examples = "  sudoedit /etc/wpd/wpd.conf && sudo wpctl reload\n",
    .takes = TAKES_JSON,
    .run = run,
};

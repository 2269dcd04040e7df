/* `wpctl add` and `wpctl remove`, which change a pool's number of workers. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/advice.h"
#include "commands/commands.h"
#include "view/jobs.h"

/* In pueue, `remove 2` removes job 2, so a user may have removed the workers by mistake. */
static void warn_of_empty_pool(const Options *options, const char *pool, int64_t removed) {
    AUTO_FREE char *name = quoted(pool);
    AUTO_FREE char *undo = suggested_command(options, "add -p %s %" PRId64, name, removed);
    AUTO_FREE char *cancel = suggested_command(options, "cancel ID");

    flush_output();
    note("pool %s now has no workers, so none of its jobs will start; %s undoes that, and %s removes a job",
         pool, undo, cancel);
}

static int resize(const Options *options, int direction, const char *for_jobs, const char *job_command) {
    AUTO_FREE char *status = suggested_command(options, "status");
    AUTO_FREE char *unknown = xasprintf("whether the pool changed; see %s", status);
    AUTO_CLIENT Client client = {options, .unknown_if_lost = unknown};
    int64_t count = 1;

    if (options->word_count > 1 ||
        (options->word_count == 1 && parse_integer(options->words[0], 1, INT32_MAX, &count) < 0))
        usage_error("this takes a number of workers, from 1 up; %s, use %s", for_jobs,
                    suggested_command(options, "%s", job_command));
    json_auto_t *reply =
        client_call(&client, "Resize",
                    json_pack("{ss* sI}", "pool", options->pool, "change", (json_int_t)count * direction));
    const json_t *old = json_object_get(reply, "old"), *new = json_object_get(reply, "new");

    if (options->json)
        print_json(reply);
    else
        printf("%s: min_workers %" PRId64 " -> %" PRId64 ", max_workers %" PRId64 " -> %" PRId64 "\n",
               text_of(reply, "pool"), integer_of(old, "min_workers"), integer_of(new, "min_workers"),
               integer_of(old, "max_workers"), integer_of(new, "max_workers"));
    if (direction < 0 && integer_of(new, "max_workers") == 0)
        warn_of_empty_pool(options, text_of(reply, "pool"), count);
    return EXIT_SUCCESS;
}

static int add(const Options *options) {
    return resize(options, 1, "to queue a job", "submit CMD...");
}

static int remove_workers(const Options *options) {
    return resize(options, -1, "to remove a job", "cancel ID");
}

const Command command_add = {
    .name = "add",
    .arguments = "[N]",
    .summary = "give a pool N more workers",
    .description = "Raises a pool's min_workers and max_workers by N (default 1), and starts the workers at\n"
                   "once. The change lasts until the bounds in wpd.conf change. To queue a job, use submit.",
    .examples = "  wpctl add 2\n"
                "  wpctl add -p render\n",
    .takes = TAKES_JSON | TAKES_POOL,
    .run = add,
};

const Command command_remove = {
    .name = "remove",
    .arguments = "[N]",
    .summary = "remove N workers from a pool",
    .description = "Lowers a pool's min_workers and max_workers by N (default 1). Idle workers are removed\n"
                   "first, and a busy worker finishes its job. To remove a job, use cancel.",
    .examples = "  wpctl remove 2\n"
                "  wpctl remove -p render\n",
    .takes = TAKES_JSON | TAKES_POOL,
    .run = remove_workers,
};

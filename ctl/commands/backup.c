/* `wpctl backup`: has the daemon copy its store. */
#include <inttypes.h>
#include <sysexits.h>

#include "base/paths.h"
#include "base/text.h"
#include "commands/commands.h"
#include "proto/bytes.h"
#include "view/jobs.h"

static int run(const Options *options) {
    AUTO_CLIENT Client client = {options, .may_start_daemon = true,
                                 .unknown_if_lost = "whether the backup is whole; make another"};

    if (options->word_count != 1 || !options->words[0][0])
        usage_error("name one directory for the backup");
    AUTO_FREE char *directory = absolute_path(options->words[0]);
    if (!directory)
        die(EX_USAGE, "the working directory is gone");
    json_auto_t *reply =
        client_call(&client, "Backup", json_pack("{so}", "directory", string_to_json(directory)));

    AUTO_FREE char *name = quoted(directory);
    int64_t jobs = integer_of(reply, "jobs"), missing = integer_of(reply, "missing");
    if (options->json)
        print_json(reply);
    else
        printf("copied %" PRId64 " job%s (%s) to %s\n", jobs, plural(jobs),
               format_size(integer_of(reply, "bytes")).text, name);
    if (missing > 0)
        note("the store has lost %" PRId64 " output file%s, which the backup lacks too", missing,
             plural(missing));
    return EXIT_SUCCESS;
}

const Command command_backup = {
    .name = "backup",
    .arguments = "DIR",
    .summary = "copy the store while jobs run",
    .description =
        "Copies all jobs, their output and wpd.conf into DIR, which must be new or empty. Jobs keep\n"
        "running meanwhile. `wpd --dir DIR` opens the copy, with every pool paused. Only root and the\n"
        "daemon's user may make a backup.",
    .examples = "  sudo wpctl backup /var/backups/wpd-$(date +%F)\n",
    .takes = TAKES_JSON,
    .run = run,
};

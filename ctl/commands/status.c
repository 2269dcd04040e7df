/* `wpctl status`: prints the pools, their workers and what needs attention. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "client/client.h"
#include "commands/commands.h"
#include "proto/bytes.h"
#include "view/overview.h"
#include "view/terminal.h"

static void print_status(const json_t *status) {
    const json_t *pool = nullptr;
    size_t index = 0;

    print_daemon(status);
    json_array_foreach(json_object_get(status, "pools"), index, pool) {
        print_load(pool);
        print_counters(pool);
        print_measures(pool);
        print_workers(pool, SIZE_MAX);
    }
    print_resources(status);
    print_attention(status);
}

/* Checks whether wpd.conf has changed since it was loaded. wpctl does this because the daemon's main
 * thread must never wait for a disk. */
static void compare_config(json_t *status) {
    AUTO_BUFFER Buffer path = {};
    AUTO_BUFFER Buffer text = {};
    struct stat file;

    bytes_from_json(json_object_get(status, "config"), &path);
    int r = stat(buffer_text(&path), &file) < 0 ? -errno
            : S_ISREG(file.st_mode)             ? read_file_at(AT_FDCWD, path.data, CONFIG_SIZE_MAX, &text)
                                                : -EINVAL;
    AUTO_FREE char *hash = xasprintf("%016" PRIx64, buffer_hash(&text));
    AUTO_FREE char *name = quoted_bytes_of(status, "config");
    const char *in_force = text_of(status, "config_hash");
    bool changed = (r == 0 || r == -ENOENT || r == -EFBIG) && in_force && !streq(hash, in_force);

    json_object_set_new(status, "config_changed", json_boolean(changed));
    if (changed)
        json_array_append_new(
            json_object_get(status, "attention"),
            json_sprintf(
                r == -ENOENT
                    ? "%s is gone, but the daemon still uses its settings; put it back before a restart"
                    : "%s differs from the configuration in force; see `wpctl reload`",
                name));
}

static int run(const Options *options) {
    AUTO_CLIENT Client client = {options};

    require_no_words(options);
    json_auto_t *status = client_call(&client, "Status", json_pack("{ss*}", "pool", options->pool));
    compare_config(status);
    if (options->json)
        print_json(status);
    else
        print_status(status);
    return EXIT_SUCCESS;
}

const Command command_status = {
    .name = "status",
    .arguments = "",
    .summary = "show the pools, their workers and what needs attention",
    .description = "Shows each pool's bounds, its queue, its counters since the daemon started and a line\n"
                   "for each worker, and then what needs attention.",
    .examples = "  wpctl status\n"
                "  wpctl status --json | jq '.pools[].queued'\n",
    .takes = TAKES_JSON | TAKES_POOL,
    .run = run,
};

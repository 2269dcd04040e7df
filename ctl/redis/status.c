/* `wpd-redis status`: prints the stream's backlog and the machines that work on it. */
#include <inttypes.h>
#include <signal.h>
#include <sysexits.h>

#include "base/text.h"
#include "client/client.h"
#include "redis/commands.h"
#include "redis/scripts.h"
#include "view/table.h"

json_t *summarize_stream(Link *link) {
    link_require(link);
    link_check_durability(link);

    AUTO_REQUEST Request request = link_request(link, "summarize", nullptr);
    AUTO_REPLY redisReply *reply = link_call(link, &request);
    json_t *summary = reply ? json_loadb(reply->str, reply->len, 0, nullptr) : nullptr;
    if (!summary)
        die(EX_UNAVAILABLE, "%s", reply ? "the stream's list of machines is damaged" : link->problem);
    return summary;
}

static int compare_names(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static json_t *describe_machines(const json_t *summary) {
    json_t *records = json_object_get(summary, "machines"), *machines = json_array(), *record = nullptr;
    ARRAY_OF(const char *) names = {};
    const char *name = nullptr;

    json_object_foreach(records, name, record)
        ARRAY_ADD(&names, name);
    ARRAY_SORT(&names, compare_names);
    ARRAY_FOR_EACH(each, &names) {
        record = json_object_get(records, *each);
        int64_t silence = MAX(integer_of(summary, "now") - integer_of(record, "seen"), 0);
        json_array_append_new(machines, json_pack("{ss ss sO* sO* sO* sO* sf}", "name", *each, "state",
                                                  silence > integer_of(record, "takeover") ? "silent"
                                                  : integer_of(record, "workers") > 0      ? "up"
                                                                                           : "no_room",
                                                  "pool", json_object_get(record, "pool"), "workers",
                                                  json_object_get(record, "workers"), "taken",
                                                  json_object_get(record, "held"), "finished",
                                                  json_object_get(record, "finished"), "silent_seconds",
                                                  (double)silence / 1000));
    }
    ARRAY_FREE(&names);
    return machines;
}

static json_t *describe(const json_t *summary, const char *stream) {
    const char *oldest = text_of(summary, "oldest");
    int64_t age = oldest ? MAX(integer_of(summary, "now") - strtoll(oldest, nullptr, 10), 0) : 0;

    return json_pack(
        "{ss sI sO sO sO sO so* so}", "stream", stream, "waiting",
        (json_int_t)MAX(integer_of(summary, "entries") - integer_of(summary, "taken") -
                            integer_of(summary, "delayed"),
                        0),
        "delayed", json_object_get(summary, "delayed"), "taken", json_object_get(summary, "taken"), "results",
        json_object_get(summary, "results"), "dead", json_object_get(summary, "dead"), "oldest_seconds",
        oldest ? json_real((double)age / 1000) : nullptr, "machines", describe_machines(summary));
}

static void print_machines(const json_t *machines) {
    static const char *const counts[] = {"workers", "taken", "finished"};
    static Column columns[] = {
        {"MACHINE"},           {"STATE"}, {"POOL", false, 3}, {"WORKERS", true, 1}, {"TAKEN", true},
        {"FINISHED", true, 2}, {"HEARD"}};
    static Table table = {columns, COUNT_OF(columns), .indent = 2};
    const json_t *machine = nullptr;
    size_t index = 0;

    json_array_foreach(machines, index, machine) {
        AUTO_FREE char *heard =
            xasprintf("%s ago", format_duration(seconds_of(machine, "silent_seconds")).text);
        table_add(&table, STYLE_PLAIN, text_of(machine, "name"));
        table_add(&table, streq(text_of(machine, "state"), "up") ? STYLE_GOOD : STYLE_WARNING,
                  text_of(machine, "state"));
        table_add(&table, STYLE_PLAIN, text_of(machine, "pool"));
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            AUTO_FREE char *count = xasprintf("%" PRId64, integer_of(machine, counts[i]));
            table_add(&table, STYLE_PLAIN, count);
        }
        table_add(&table, STYLE_PLAIN, heard);
    }
    table_print(&table, false);
}

static void print_status(const json_t *status) {
    AUTO_FREE char *stream = quoted(text_of(status, "stream"));

    printf("%s: %" PRId64 " waiting, %" PRId64 " taken, %" PRId64 " result%s, %" PRId64 " dead\n", stream,
           integer_of(status, "waiting"), integer_of(status, "taken"), integer_of(status, "results"),
           plural(integer_of(status, "results")), integer_of(status, "dead"));
    if (integer_of(status, "delayed") > 0)
        printf("  %" PRId64 " more put off by a delay, a retry or a key\n", integer_of(status, "delayed"));
    if (json_object_get(status, "oldest_seconds"))
        printf("  the oldest came %s ago\n", format_duration(seconds_of(status, "oldest_seconds")).text);
    if (json_array_size(json_object_get(status, "machines")) > 0)
        print_machines(json_object_get(status, "machines"));
    else
        puts("  no machine works on it; start `wpd-redis work` on some");
}

json_t *describe_stream(const Options *options) {
    AUTO_LINK Link link = {redis_server(options), producer_script};
    json_auto_t *summary = summarize_stream(&link);

    signal(SIGPIPE, SIG_DFL);
    return describe(summary, options->stream);
}

static int run(const Options *options) {
    require_no_words(options);

    json_auto_t *status = describe_stream(options);
    (options->json ? print_json : print_status)(status);
    return EXIT_SUCCESS;
}

const Command command_stream_status = {
    .name = "status",
    .arguments = "",
    .summary = "show the backlog and each machine",
    .description = "Shows how many entries wait, and what each machine has taken and finished.",
    .examples = "  wpd-redis status --url redis://queue --stream images\n",
    .takes = TAKES_JSON,
    .run = run,
};

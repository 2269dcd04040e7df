/* Turns options into the parameters of calls, and job records into messages and exit codes. */
#include "view/jobs.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/idset.h"
#include "base/text.h"
#include "cli/payload.h"
#include "client/client.h"
#include "proto/bytes.h"
#include "proto/message.h"
#include "template/columns.h"

constexpr int EXIT_TIMED_OUT = 124;
constexpr int EXIT_OTHER_ENDING = 125;
constexpr int EXIT_SIGNAL_BASE = 128;
constexpr int ITEM_SHOWN_MAX = 100;

static json_t *strings_to_json(char *const *strings) {
    json_t *array = json_array();

    for (; *strings; strings++)
        json_array_append_new(array, string_to_json(*strings));
    return array;
}

/* NULL for NULL. */
static json_t *split_at_commas(const char *list) {
    AUTO_FREE char *copy = xstrdup(list);
    json_t *array = list ? json_array() : nullptr;

    for (char *rest = copy, *name; (name = strsep(&rest, ","));)
        json_array_append_new(array, json_string(name));
    return array;
}

/* Blanks separate ids too, so that --after "$(...)" works. */
#define ID_SEPARATORS ", \n"

static int64_t parse_job_id(const char *word, bool may_be_label) {
    int64_t id = 0;
    int r = parse_integer(word, 1, ID_MAX, &id);

    if (r == -ERANGE)
        die(EX_NOINPUT, "there is no job %s", word);
    if (r < 0 && may_be_label)
        usage_error("%s is not a job id; if it is a label, write --label %s", word, quoted(word));
    if (r < 0)
        usage_error("%s is not a job id", word);
    return id;
}

static bool is_id_list(const char *word) {
    return *word && !word[strspn(word, "0123456789" ID_SEPARATORS)];
}

static void add_job_ids(json_t *ids, const char *list, bool may_be_label) {
    AUTO_FREE char *copy = xstrdup(list);

    if (!list[strspn(list, ID_SEPARATORS)])
        usage_error("a job id is empty");
    /* A label may hold separators, so it is named whole. */
    if (may_be_label && !is_id_list(list))
        json_array_append_new(ids, json_integer(parse_job_id(list, true)));
    else
        for (char *rest = copy, *word; (word = strsep(&rest, ID_SEPARATORS));)
            if (*word)
                json_array_append_new(ids, json_integer(parse_job_id(word, false)));
}

/* Both take the arguments of --after or --after-any, and return NULL if none is of their kind. */
static json_t *ids_among(const Words *arguments) {
    json_auto_t *ids = json_array();

    FOR_EACH_WORD(argument, arguments)
        if (is_id_list(argument))
            add_job_ids(ids, argument, false);
    return json_array_size(ids) > 0 ? json_incref(ids) : nullptr;
}

static json_t *labels_among(const Words *arguments) {
    json_auto_t *labels = json_array();

    FOR_EACH_WORD(argument, arguments)
        if (!is_id_list(argument))
            json_array_append_new(labels, json_string(argument));
    return json_array_size(labels) > 0 ? json_incref(labels) : nullptr;
}

/* In `--after 28 29 echo x`, the command would be 29. */
static void refuse_ids_as_command(const Options *options) {
    bool has_after = !words_are_empty(&options->after);
    json_auto_t *ids = ids_among(has_after ? &options->after : &options->after_any);

    if (!ids || options->word_count == 0 || !is_id_list(options->words[0]))
        return;

    AUTO_BUFFER Buffer list = {};
    for (int i = 0; i < options->word_count && is_id_list(options->words[i]); i++)
        add_job_ids(ids, options->words[i], false);
    for (size_t i = 0; i < json_array_size(ids); i++)
        buffer_printf(&list, "%s%" PRId64, i > 0 ? "," : "",
                      (int64_t)json_integer_value(json_array_get(ids, i)));
    if (has_after && !words_are_empty(&options->after_any))
        usage_error("%s would be the command; join ids with commas", options->words[0]);
    usage_error("%s would be the command; join ids with commas, as in --after%s %s", options->words[0],
                has_after ? "" : "-any", list.data);
}

int parse_priority(const char *text) {
    int64_t priority = 0;

    if (text && parse_integer(text, -INT32_MAX, INT32_MAX, &priority) < 0)
        usage_error("the priority must be a whole number of up to nine digits, not %s", text);
    return (int)priority;
}

static json_t *parse_retries(const char *text) {
    int64_t retries = 0;

    if (text && parse_integer(text, 0, INT32_MAX, &retries) < 0)
        usage_error("--retries takes a whole number from 0 up, not %s", text);
    return text ? json_integer(retries) : nullptr;
}

static json_t *parse_max_running(const char *text) {
    int64_t count = 0;

    if (text && parse_integer(text, 1, INT32_MAX, &count) < 0)
        usage_error("-j takes a whole number from 1 up, not %s; without it, the pool decides", text);
    return text ? json_integer(count) : nullptr;
}

static json_t *command_parameters(const Options *options) {
    AUTO_FREE char *directory = getcwd(nullptr, 0);
    mode_t mask = umask(0);

    umask(mask);
    if (!directory)
        die(EX_DATAERR, "cannot tell the working directory, which the job would run in: %s",
            strerrordesc_np(errno));
    return json_pack("{so sb so so si}", "argv", strings_to_json(options->words), "shell", options->shell,
                     "directory", string_to_json(directory), "environment", strings_to_json(environ), "umask",
                     (int)mask);
}

json_t *job_parameters(const Options *options, bool mapped) {
    refuse_ids_as_command(options);
    if (options->word_count > 0 && (options->payload || options->text))
        usage_error("give either a command or %s, not both", mapped ? "--text" : "--payload");
    if (options->word_count == 0 && (options->shell || (!mapped && !options->payload)))
        usage_error("say what command to run%s", options->shell ? "" : ", or give a handler a --payload");

    json_t *parameters = json_pack(
        "{ss* ss* si ss* so* so* ss* so* so* ss* ss* so* ss* so* so*}", "pool", options->pool, "label",
        options->label, "priority", parse_priority(options->priority), "timeout", options->timeout, "need",
        split_at_commas(options->needs), "retries", parse_retries(options->retries), "delay", options->delay,
        "after", ids_among(&options->after), "after_any", ids_among(&options->after_any), "key", options->key,
        "unique", options->unique, "output", options->output ? string_to_json(options->output) : nullptr,
        "colsep", colsep_with_csv_quotes(options->colsep), "halt", options->halt ? json_true() : nullptr,
        "payload", options->payload ? read_payload(options->payload) : nullptr);
    json_object_update_new(parameters, json_pack("{ss* ss* ss*}", "replace", options->replace, "group",
                                                 options->group, "coalesce", options->coalesce));
    json_object_update_new(parameters,
                           json_pack("{so* so* so*}", "after_labels", labels_among(&options->after),
                                     "after_any_labels", labels_among(&options->after_any), "max_running",
                                     parse_max_running(options->max_running)));
    if (options->word_count > 0)
        json_object_update_new(parameters, command_parameters(options));
    return parameters;
}

json_t *selection_parameters(const Options *options, bool optional) {
    json_t *parameters = json_pack("{ss* ss* so*}", "label", options->label, "pool", options->pool, "states",
                                   split_at_commas(options->states));

    if (options->word_count > 0) {
        json_t *ids = json_array();
        for (int i = 0; i < options->word_count; i++)
            add_job_ids(ids, options->words[i], command_takes_option("label"));
        json_object_set_new(parameters, "ids", ids);
    }
    if (json_object_size(parameters) == 0 && !optional)
        usage_error("say which jobs: ids, or --label, --state or -p");
    return parameters;
}

bool selects_one_id(const Options *options) {
    json_auto_t *selection = selection_parameters(options, true);

    return json_array_size(json_object_get(selection, "ids")) == 1;
}

bool note_start_failure(const Options *options) {
    AUTO_CLIENT Client client = {options};
    Failure failure = {};

    if (!client_reconnect(&client, 0))
        return false;
    client_send(&client, "Status", json_pack("{ss}", "pool", options_pool(options)), false, nullptr);

    json_auto_t *status = client_try_receive(&client, &failure);
    const char *cause = text_of(json_array_get(json_object_get(status, "pools"), 0), "start_failure");
    failure_clear(&failure);
    if (cause)
        note("%s", cause);
    return cause;
}

void note_warning(const json_t *reply) {
    if (flag_of(reply, "existing") && integer_of(reply, "id"))
        note("job %" PRId64 " already exists, so no other was queued", integer_of(reply, "id"));
    if (text_of(reply, "warning"))
        note("%s", text_of(reply, "warning"));
}

void note_input_cut_short() {
    note("the input was cut short: map ended early or left items out, so some items have no job");
}

void job_add_items(Words *items, const json_t *job) {
    Slice payload = verbatim_text(json_object_get(job, "payload"));
    const json_t *item = nullptr;
    size_t index = 0;

    buffer_add(&items->bytes, payload.data, payload.size);
    if (payload.data || bytes_from_json(json_object_get(job, "item"), &items->bytes))
        buffer_add_char(&items->bytes, '\0');
    json_array_foreach(json_object_get(job, "items"), index, item) {
        bytes_from_json(item, &items->bytes);
        buffer_add_char(&items->bytes, '\0');
    }
}

bool job_is(const json_t *job, const char *state) {
    return text_of(job, "state") && streq(text_of(job, "state"), state);
}

bool job_has_ended(const json_t *job) {
    return !job_is(job, "waiting") && !job_is(job, "queued") && !job_is(job, "running");
}

Style job_style(const json_t *job) {
    if (!job_has_ended(job))
        return job_is(job, "running") ? STYLE_ACTIVE : STYLE_PLAIN;
    if (job_is(job, "succeeded"))
        return STYLE_GOOD;
    return job_is(job, "failed") || job_is(job, "timed_out") ? STYLE_BAD : STYLE_WARNING;
}

int job_exit_code(const json_t *job) {
    if (job_is(job, "succeeded"))
        return EXIT_SUCCESS;
    if (job_is(job, "failed") && integer_of(job, "signal"))
        return EXIT_SIGNAL_BASE + (int)integer_of(job, "signal");
    if (job_is(job, "failed") && integer_of(job, "exit_code"))
        return (int)integer_of(job, "exit_code");
    if (job_is(job, "failed") && json_object_get(job, "payload"))
        return EXIT_FAILURE;
    return job_is(job, "timed_out") ? EXIT_TIMED_OUT : EXIT_OTHER_ENDING;
}

/* Returns NULL for a job that has no item. */
static char *name_items(const json_t *job) {
    const json_t *items = json_object_get(job, "items");
    AUTO_BUFFER Buffer first = {};

    if (!bytes_from_json(json_array_get(items, 0), &first))
        return quoted_bytes_of(job, "item");

    AUTO_FREE char *name = quoted(buffer_text(&first));
    size_t count = json_array_size(items);
    return count > 1 ? xasprintf("%zu items, from %s", count, name) : TAKE(name);
}

static void note_ending_for(const json_t *job, const char *reason) {
    Slice payload = verbatim_text(json_object_get(job, "payload"));
    AUTO_FREE char *item =
        payload.data ? xasprintf("%.*s", 4 * ITEM_SHOWN_MAX + 4, payload.data) : name_items(job);
    AUTO_BUFFER Buffer message = {};

    buffer_printf(&message, "job %" PRId64, integer_of(job, "id"));
    if (item) {
        buffer_add_text(&message, " (");
        add_fitted(&message, item, ITEM_SHOWN_MAX);
        buffer_add_text(&message, ")");
    }
    buffer_printf(&message, " %s%s%s", text_of(job, "state"), reason ? ": " : "", reason ? reason : "");
    note_lines(message.data);
}

/* The last line that is not indented. That is the error itself, whether the stack is printed before it, as in
 * Python, or after it, as in Node and Java. */
static Slice error_line(const char *reason) {
    const char *best = reason;

    for (const char *end = reason; (end = strchr(end, '\n')); end++)
        if (!strchr(" \t\r\n", end[1]))
            best = end + 1;
    return (Slice){best, strcspn(best, "\n")};
}

void note_job_ending(const json_t *job) {
    static bool has_printed_lines;
    const char *reason = text_of(job, "reason");
    bool has_lines = reason && strchr(reason, '\n');

    if (has_lines && has_printed_lines) {
        Slice line = error_line(reason);
        AUTO_FREE char *brief = xasprintf("%.*s", (int)line.size, line.data);
        note_ending_for(job, brief);
    } else {
        note_ending_for(job, reason);
    }
    has_printed_lines |= has_lines;
}

void note_unusual_ending(const json_t *job) {
    const char *reason = text_of(job, "reason");

    if (reason && (json_object_get(job, "payload") ||
                   (!starts_with(reason, "exited with ") && !starts_with(reason, "killed by "))))
        note_ending_for(job, reason);
}

void print_handler_log(FILE *out, const json_t *job, const char *prefix) {
    AUTO_WORDS Words log = {};

    bytes_from_json(json_object_get(job, "handler_log"), &log.bytes);
    buffer_replace(&log.bytes, 0, '\n', '\0');
    FOR_EACH_WORD(line, &log) {
        AUTO_BUFFER Buffer printable = {};
        add_escaped(&printable, line);
        fprintf(out, "%s%s\n", prefix, buffer_text(&printable));
    }
}

Usec job_duration(const json_t *job) {
    Usec started = time_of(job, "started"), ended = time_of(job, "ended");

    return started ? MAX((ended ? ended : wall_now()) - started, 0) : -1;
}

char *describe_holdings(const json_t *holder) {
    Buffer text = {};
    const json_t *grant = nullptr, *slot = nullptr;
    size_t index = 0, slot_index = 0;

    json_array_foreach(json_object_get(holder, "holds"), index, grant) {
        const json_t *slots = json_object_get(grant, "slots");
        buffer_printf(&text, "%s%s", index > 0 ? "; " : "", text_of(grant, "resource"));
        json_array_foreach(slots, slot_index, slot)
            buffer_printf(&text, "%c%s", slot_index > 0 ? ',' : ' ', json_string_value(slot));
        if (json_array_size(slots) == 0 && integer_of(grant, "count") > 1)
            buffer_printf(&text, " x%" PRId64, integer_of(grant, "count"));
    }
    return text.data;
}

char *describe_progress(const json_t *holder) {
    const json_t *progress = json_object_get(holder, "progress");
    const char *message = text_of(holder, "message");

    if (!progress)
        return xstrdup(message);
    /* It rounds down, so that only finished work shows 100%. */
    return xasprintf("%d%%%s%s", (int)(json_number_value(progress) * 100 + 1e-9), message ? " " : "",
                     message ? message : "");
}

Focus command_focus(const json_t *holder) {
    const json_t *margins = json_object_get(holder, "margins");

    return (Focus){(size_t)json_integer_value(json_array_get(margins, 0)),
                   (size_t)json_integer_value(json_array_get(margins, 1))};
}

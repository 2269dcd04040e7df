/* Turns job records into messages and exit codes. */
#include "view/jobs.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "client/client.h"
#include "proto/bytes.h"
#include "proto/message.h"

constexpr int EXIT_TIMED_OUT = 124;
constexpr int EXIT_OTHER_ENDING = 125;
constexpr int EXIT_SIGNAL_BASE = 128;
constexpr int ITEM_SHOWN_MAX = 100;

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

void print_count(const char *remark, const json_t *reply, const char *key) {
    if (integer_of(reply, key) > 0)
        printf("; %" PRId64 " %s", integer_of(reply, key), remark);
}

void note_map_goes_on(const json_t *reply) {
    if (flag_of(reply, "input_open"))
        note("a map is still reading its input, and that does not apply to the jobs which it adds");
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

const char *job_state_shown(const json_t *job) {
    bool runs_on = job_is(job, "running") && json_object_get(job, "payload");

    return flag_of(job, "paused") && !runs_on ? "paused" : text_of(job, "state");
}

Style job_style(const json_t *job) {
    if (flag_of(job, "paused"))
        return STYLE_WARNING;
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

static const char *unusual_reason(const json_t *job) {
    const char *reason = text_of(job, "reason");

    return reason && (json_object_get(job, "payload") ||
                      (!starts_with(reason, "exited with ") && !starts_with(reason, "killed by ")))
               ? reason
               : nullptr;
}

void note_unusual_ending(const json_t *job) {
    if (unusual_reason(job))
        note_ending_for(job, unusual_reason(job));
}

char *brief_reason(const json_t *job) {
    Slice line = unusual_reason(job) ? error_line(unusual_reason(job)) : (Slice){};

    return line.data ? xasprintf("%.*s", (int)line.size, line.data) : nullptr;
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

/* Builds the JSON that describes jobs and their outcomes, from stored records and the scheduler's state. */
#include "methods/describe.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "core/command.h"
#include "manager/execution.h"
#include "methods/access.h"
#include "methods/handlers.h"
#include "methods/why_not_started.h"
#include "proto/bytes.h"
#include "proto/message.h"
#include "template/bundle.h"
#include "template/output.h"

constexpr size_t DEPENDENCIES_SHOWN_MAX = 100;
constexpr Usec LAST_TIME_SHOWN = 253402300799 * SECOND; /* the end of the year 9999 */

json_t *time_to_json(Usec time) {
    return time ? json_string_nocheck(format_timestamp(time).text) : json_null();
}

json_t *seconds_to_json(Usec duration) {
    return json_real((double)duration / SECOND);
}

json_t *describe_counts(const int64_t *counts, StateSet states) {
    json_t *object = json_object();

    for (JobState state = 0; state < JOB_STATE_COUNT; state++)
        if (state_in(state, states))
            put(object, job_state_name(state), json_integer(counts[state]));
    return object;
}

json_t *describe_command(const Batch *batch, const char *item, int64_t position, size_t length_max) {
    AUTO_FREE char *line = command_describe_briefly(batch, item, position, length_max);

    return json_string_nocheck(line);
}

json_t *describe_margins(const Batch *batch, const char *command) {
    if (batch->mode != BATCH_MAPPED || batch->kind != KIND_COMMAND)
        return nullptr;

    Margins margins = command_margins(batch, command);
    return json_pack("[II]", (json_int_t)margins.before, (json_int_t)margins.after);
}

json_t *describe_pid(const Worker *worker) {
    const Attempt *attempt = worker_first_attempt(worker);
    const Assignment *assignment = attempt ? job_assignment(attempt->job) : nullptr;
    pid_t pid = worker->kind == KIND_PAYLOAD ? worker->thread->handler : assignment ? assignment->pid : 0;

    return pid ? json_integer(pid) : json_null();
}

json_t *describe_grants(const List *grants) {
    json_t *array = json_array();

    LIST_FOR_EACH(Grant, grant, grants, node)
        json_array_append_new(
            array, json_pack("{so sI so}", "resource", string_to_json(grant->resource->name), "count",
                             (json_int_t)grant->count, "slots", words_to_json(&grant->names)));
    return array;
}

/* From the words of grants_to_words(). */
static json_t *describe_past_grants(const Words *words) {
    json_t *array = words_are_empty(words) ? nullptr : json_array(), *slots = nullptr;

    FOR_EACH_WORD(word, words) {
        int64_t count = 0;
        AUTO_FREE char *name = slots ? nullptr : need_parse(word, &count);
        if (name)
            json_array_append_new(array, json_pack("{so sI so}", "resource", string_to_json(name), "count",
                                                   (json_int_t)count, "slots", slots = json_array()));
        else if (*word)
            json_array_append_new(slots, string_to_json(word));
        else
            slots = nullptr;
    }
    return array;
}

void put_progress(json_t *object, Assignment *assignment) {
    const JobNotes *notes = &execution_of(assignment)->notes;

    if (notes->has_progress)
        put(object, "progress", json_real(notes->progress));
    put(object, "message", json_string(notes->message));
}

static void put_live_state(json_t *object, const Scheduler *scheduler, const JobRecord *record) {
    const Job *job = scheduler_find_job(scheduler, record->id);
    Assignment *assignment = job_assignment(job);
    Usec due = job && job_visible_state(job) == JOB_WAITING ? job->gate->terms.due : 0;

    if (due && due > scheduler->now)
        put(object, "due",
            time_to_json(job->gate->terms.fixed_time
                             ?: MIN(usec_after(wall_now(), due - scheduler->now), LAST_TIME_SHOWN)));
    if (job && job_visible_state(job) != JOB_RUNNING)
        put(object, "reason", describe_wait(scheduler, job, record));
    if (!job || !assignment || record_visible_state(scheduler, record) != JOB_RUNNING)
        return;

    const Worker *worker = job->attempt->worker;
    put(object, "worker", json_string(worker->name));
    put(object, "pid", describe_pid(worker));
    put_progress(object, assignment);
    if (worker->grants.size > 0)
        put(object, "holds", describe_grants(&worker->grants));
    if (job->attempt->stage == ATTEMPT_PREFETCHED)
        put(object, "reason",
            json_sprintf("it is prefetched, behind job %" PRId64, worker_first_attempt(worker)->job->id));
}

static void put_times(json_t *object, const Scheduler *scheduler, const JobRecord *record) {
    const Attempt *attempt = record_unstored_attempt(scheduler, record);
    bool with_handler = attempt;

    put(object, "attempts", json_integer(record->attempts + with_handler));
    /* A delivery whose start was stored is among the crashes until it ends. */
    if (record->batch->kind == KIND_PAYLOAD)
        put(object, "deliveries",
            json_integer(record->attempts + record->crashes + (with_handler && !attempt->stores_start)));
    put(object, "submitted", time_to_json(record->submitted));
    put(object, "started",
        time_to_json(with_handler ? wall_now() - (scheduler->now - attempt->started) : record->started));
    put(object, "ended", time_to_json(record->outcome.ended));
}

static const char *size_key(Stream stream) {
    return stream == STREAM_OUT ? "stdout_size" : "stderr_size";
}

static void put_inline_output(json_t *object, const Outcome *outcome) {
    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        const Buffer *bytes = &outcome->output[stream].bytes;
        if (bytes->size > 0)
            put(object, stream_name(stream), bytes_to_json(bytes->data, bytes->size));
    }
}

static void put_usage(json_t *object, const Outcome *outcome) {
    if (outcome->peak_memory > 0) {
        put(object, "cpu_seconds", seconds_to_json(outcome->cpu_time));
        put(object, "peak_memory", json_integer(outcome->peak_memory));
    }
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        put(object, size_key(stream), json_integer(outcome->output[stream].size));
}

static void put_items(json_t *object, const JobRecord *record) {
    AUTO_WORDS Words items = {};

    if (!record->batch->bundled) {
        put(object, "item", string_to_json(record->item));
        return;
    }
    bundle_split(&items, record->item);
    put(object, "items", words_to_json(&items));
}

static void put_command(json_t *object, const JobRecord *record) {
    AUTO_WORDS Words arguments = {};
    Template template = job_template(record->batch, record->position);

    template_expand(&arguments, template, record->item);
    put(object, "argv", words_to_json(&arguments));
    if (record->item)
        put_items(object, record);
    put(object, "directory", string_to_json(record->batch->directory));
    if (record->batch->output) {
        AUTO_FREE char *path = output_path(template, record->item, record->id);
        put(object, "output", string_to_json(path));
    }
    if (!state_in(record->outcome.state, STATES_UNFINISHED))
        put_usage(object, &record->outcome);
}

static void put_payload(json_t *object, const JobRecord *record) {
    const Buffer *line = &record->outcome.results;

    put(object, "payload", verbatim_new(slice_of_text(record->item)));
    put(object, "result", line->size > 0 ? verbatim_new((Slice){line->data, line->size - 1}) : json_null());
    if (record->outcome.output[STREAM_ERR].size > 0)
        put(object, size_key(STREAM_ERR), json_integer(record->outcome.output[STREAM_ERR].size));
}

static void put_ids(json_t *object, const char *key, const IdSet *ids) {
    json_t *array = ids->size > 0 ? json_array() : nullptr;

    for (JobId id = idset_from(ids, 1); id && json_array_size(array) < DEPENDENCIES_SHOWN_MAX;
         id = idset_from(ids, id + 1))
        json_array_append_new(array, json_integer(id));
    put(object, key, array);
}

static void put_ending(json_t *object, const Outcome *outcome) {
    if (outcome->exit_code != NO_EXIT_CODE)
        put(object, "exit_code", json_integer(outcome->exit_code));
    if (outcome->signal)
        put(object, "signal", json_integer(outcome->signal));
    if (outcome->reason)
        put(object, "reason", string_to_json(outcome->reason));
}

static void put_history(json_t *object, const JobRecord *record) {
    json_t *history = record->history.size > 0 ? json_array() : nullptr;

    LIST_FOR_EACH(PastAttempt, past, &record->history, node) {
        json_t *attempt =
            json_pack("{si ss so so}", "attempt", past->number, "state", job_state_name(past->outcome.state),
                      "started", time_to_json(past->started), "ended", time_to_json(past->outcome.ended));
        put_ending(attempt, &past->outcome);
        put(attempt, "holds", describe_past_grants(&past->outcome.holds));
        json_array_append_new(history, attempt);
    }
    put(object, "history", history);
}

static void put_options(json_t *object, const Batch *batch) {
    if (batch->label)
        put(object, "label", string_to_json(batch->label));
    if (batch->mode == BATCH_ATTACHED && batch->kind == KIND_COMMAND)
        put(object, "attached", json_true());
    if (!words_are_empty(&batch->needs))
        put(object, "need", words_to_json(&batch->needs));
    if (batch->timeout != NEVER)
        put(object, "timeout_seconds", seconds_to_json(batch->timeout));
    if (batch->retries != POOLS_RETRIES)
        put(object, "retries", json_integer(batch->retries));
    put(object, "group", json_string(batch->group));
    put(object, "key", json_string(batch->key));
    put(object, "unique", json_string(batch->unique));
    put(object, "coalesce", json_string(batch->coalesce));
    put_ids(object, "after", &batch->after);
    put_ids(object, "after_any", &batch->after_any);
    if (!words_are_empty(&batch->after_labels))
        put(object, "after_labels", words_to_json(&batch->after_labels));
    if (!words_are_empty(&batch->after_any_labels))
        put(object, "after_any_labels", words_to_json(&batch->after_any_labels));
    if (batch->max_running)
        put(object, "max_running", json_integer(batch->max_running));
    if (batch->on_end)
        put(object, "on_end", string_to_json(batch->on_end));
}

/* A job that has left the scheduler has its outcome on the way to the disk. */
static bool is_ending(const Job *job) {
    return !job || (job->location == ON_WORKER && job->attempt->cancel_requested);
}

static void put_private(json_t *object, const Scheduler *scheduler, const JobRecord *record) {
    const Outcome *outcome = &record->outcome;

    put_ending(object, outcome);
    put(object, "holds", describe_past_grants(&outcome->holds));
    put_history(object, record);
    put_options(object, record->batch);
    if (record->batch->mode == BATCH_MAPPED)
        put(object, "position", json_integer(record->position));
    put(object, "command",
        describe_command(record->batch, record->item, record->position, COMMAND_DESCRIBED_MAX));
    (record->batch->kind == KIND_PAYLOAD ? put_payload : put_command)(object, record);
    if (record_visible_state(scheduler, record) == JOB_RUNNING &&
        is_ending(scheduler_find_job(scheduler, record->id)))
        put(object, "ending", json_true());
    if (state_in(outcome->state, STATES_UNFINISHED))
        put_live_state(object, scheduler, record);
    else
        put(object, "output_lost", json_integer(outcome->output_lost));
}

/* A handler's log may reveal other users' jobs and the handler's secrets, so only admins and the handler's
 * user see it. */
static void put_handler_log(json_t *object, const Call *call, const JobRecord *record) {
    const Buffer *lines = &record->outcome.handler_log;

    if (lines->size > 0 && caller_keeps_handler(call, record->batch->pool))
        put(object, "handler_log", bytes_to_json(lines->data, lines->size));
}

static json_t *describe_basics(const Call *call, const JobRecord *record) {
    const Scheduler *scheduler = &call->manager->scheduler;
    const Job *job = state_in(record->outcome.state, STATES_UNFINISHED)
                         ? scheduler_find_job(scheduler, record->id)
                         : nullptr;
    json_t *object = json_object();

    put(object, "id", json_integer(record->id));
    put(object, "pool", string_to_json(record->batch->pool));
    put(object, "state", json_string_nocheck(job_state_name(record_visible_state(scheduler, record))));
    if (job && job_is_paused(job))
        put(object, "paused", json_true());
    put(object, "exit_code", json_null());
    put(object, "reason", json_null());
    put(object, "priority", json_integer(record->priority));
    put(object, "user", string_to_json(record->user));
    put(object, "uid", json_integer(record->batch->owner.uid));
    put(object, "label", json_null());
    put_times(object, scheduler, record);
    put_handler_log(object, call, record);
    return object;
}

json_t *describe_ending(const Call *call, const JobRecord *record) {
    json_t *object = describe_basics(call, record);

    put_ending(object, &record->outcome);
    put(object, "output_lost", json_integer(record->outcome.output_lost));
    return object;
}

json_t *describe_job(const Call *call, const JobRecord *record, bool with_output) {
    json_t *object = describe_basics(call, record);

    if (!caller_may_see(call, record->batch->owner.uid)) {
        put(object, "private", json_true());
        return object;
    }
    put_private(object, &call->manager->scheduler, record);
    if (with_output)
        put_inline_output(object, &record->outcome);
    return object;
}

static json_t *describe_briefly(const Call *call, const JobRecord *record, const char *command) {
    json_t *object = describe_basics(call, record);
    const Job *job = scheduler_find_job(&call->manager->scheduler, record->id);
    Assignment *assignment = job_assignment(job);

    if (!caller_may_see(call, record->batch->owner.uid)) {
        put(object, "private", json_true());
        return object;
    }
    put_ending(object, &record->outcome);
    if (job && record->outcome.state == JOB_QUEUED && job_visible_state(job) == JOB_WAITING)
        put(object, "reason", describe_wait(&call->manager->scheduler, job, record));
    put(object, "label", json_string(record->batch->label));
    put(object, "margins", describe_margins(record->batch, command));
    if (record->batch->kind == KIND_PAYLOAD)
        put(object, "payload", json_null());
    if (assignment && record_visible_state(&call->manager->scheduler, record) == JOB_RUNNING)
        put_progress(object, assignment);
    return object;
}

void describe_runs(json_t *jobs, const Call *call, const JobRecord *brief, StateSet states) {
    bool may_see = caller_may_see(call, brief->batch->owner.uid);
    JobRecord record = *brief;
    JobState last_state = JOB_RUNNING;
    json_t *commands = nullptr;

    /* The store splits a span before it pauses some of its jobs or changes their time. */
    FOR_EACH_WORD(command, &brief->commands) {
        JobState state = record_visible_state(&call->manager->scheduler, &record);
        if (state_in(state, states) && (state != last_state || state == JOB_RUNNING)) {
            json_t *run = describe_briefly(call, &record, command);
            put(run, "commands", commands = json_array());
            json_array_append_new(jobs, run);
        }
        if (state_in(state, states))
            json_array_append_new(commands, json_string_nocheck(may_see ? command : ""));
        last_state = state;
        record.id++;
    }
}

json_t *describe_outcome(const JobRecord *record, bool with_items) {
    const Outcome *outcome = &record->outcome;
    json_t *object = json_object();

    put(object, "id", json_integer(record->id));
    put(object, "position", json_integer(record->position));
    put(object, "sequence", json_integer(record->sequence));
    put(object, "state", json_string_nocheck(job_state_name(outcome->state)));
    if (outcome->reason)
        put_ending(object, outcome);
    if (outcome->refuses_retry)
        put(object, "refuses_retry", json_true());
    if (outcome->output_lost > 0)
        put(object, "output_lost", json_integer(outcome->output_lost));
    if (record->batch->kind == KIND_PAYLOAD && (outcome->reason || with_items))
        put(object, "payload", verbatim_new(slice_of_text(record->item)));
    else if (outcome->reason || with_items)
        put_items(object, record);
    if (record->batch->kind == KIND_PAYLOAD && !outcome->reason)
        put(object, "results", verbatim_list_new(slice_of(&outcome->results)));
    if (record->batch->bundled)
        put(object, "item_count", json_integer(bundle_count(record->item)));
    if (!output_is_inline(&outcome->output[STREAM_OUT]) || !output_is_inline(&outcome->output[STREAM_ERR]))
        put(object, "attempt", json_integer(record->attempts));
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        if (outcome->output[stream].size > 0)
            put(object, size_key(stream), json_integer(outcome->output[stream].size));
    put_inline_output(object, outcome);
    return object;
}

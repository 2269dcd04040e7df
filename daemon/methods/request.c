#include "methods/request.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "core/command.h"
#include "methods/access.h"
#include "proto/value_hash.h"
#include "template/placeholder.h"

enum {
    DEPENDENCIES_MAX = 100000,
    NEEDS_MAX = 1000,
};

static Usec read_timeout(Call *call) {
    const char *text = params_text(call, "timeout");
    Usec timeout = NEVER;

    if (text && (parse_duration(text, &timeout) < 0 || timeout < MSEC))
        params_complain(call, "timeout",
                        "the timeout must be a duration above 0, such as 30s, 1h 30m or 2d; not %s", text);
    return timeout;
}

static Usec read_due(Call *call) {
    const char *text = params_text(call, "delay");
    Usec delay = 0;

    if (text && (parse_duration(text, &delay) < 0 || delay == NEVER))
        params_complain(call, "delay", "the delay must be a duration, such as 30s, 1h 30m or 2d; not %s",
                        text);
    return delay > 0 ? usec_after(wall_now(), delay) : 0;
}

static char *read_name(Call *call, const char *parameter) {
    const char *name = params_text(call, parameter);

    if (name && (!name[0] || strlen(name) > LABEL_SIZE_MAX))
        params_complain(call, parameter, "a %s has from 1 to %d bytes",
                        streq(parameter, "unique") ? "unique name" : parameter, LABEL_SIZE_MAX);
    return xstrdup(name);
}

static void read_dependencies(Call *call, Batch *batch) {
    batch->after = params_ids(call, "after");
    batch->after_any = params_ids(call, "after_any");
    if (batch->after.size + batch->after_any.size > DEPENDENCIES_MAX)
        params_complain(call, "after", "a job can wait for at most %d others", DEPENDENCIES_MAX);
    else
        FOR_EACH_ID(id, &batch->after)
            idset_remove(&batch->after_any, id);
}

static void read_command(Call *call, Batch *batch) {
    params_words(call, "argv", &batch->words);
    if (batch->words.bytes.size > COMMAND_SIZE_MAX)
        params_complain(call, "argv", "the command is longer than %s", format_size(COMMAND_SIZE_MAX).text);
    params_words(call, "environment", &batch->environment);
    batch->shell = params_bool(call, "shell");
    batch->directory = params_bytes(call, "directory", "/");
    batch->umask = (mode_t)params_integer(call, "umask", 0, 0777, 022);
    batch->output = params_bytes(call, "output", NULL);
    batch->colsep = batch->mode == BATCH_MAPPED ? xstrdup(params_text(call, "colsep")) : NULL;
    if (batch->output && !batch->output[0])
        params_complain(call, "output", "output is empty");
    if (batch->output && batch->mode == BATCH_MAPPED &&
        placeholder_find(batch->output, batch->output, true).start)
        params_complain(call, "output",
                        "output can hold only {id}; for a name made from the item, redirect with --shell");
    if (batch->directory[0] != '/')
        params_complain(call, "directory", "directory must be an absolute path");
}

/* Returns the payload of a single job. Beside a command, null is Varlink's way of leaving it out. */
static const char *read_work(Call *call, Batch *batch) {
    static const char *const for_commands[] = {"argv",  "shell",  "environment", "directory",
                                               "umask", "output", "colsep"};
    Slice payload = batch->mode == BATCH_MAPPED ? (Slice){0} : params_verbatim(call, "payload");

    read_command(call, batch);
    batch->kind = !params_has(call, "argv") || (payload.data && !slice_is(payload, "null")) ? KIND_PAYLOAD
                                                                                            : KIND_COMMAND;
    if (batch->kind == KIND_PAYLOAD && batch->mode != BATCH_MAPPED && !payload.data)
        params_complain(call, "argv", "argv or payload is missing");
    for (size_t i = 0; batch->kind == KIND_PAYLOAD && i < COUNT_OF(for_commands); i++)
        if (params_has(call, for_commands[i]))
            params_complain(call, for_commands[i], "%s is only for commands, not for payloads",
                            for_commands[i]);
    return batch->kind == KIND_PAYLOAD ? payload.data : NULL;
}

static void read_options(Call *call, Batch *batch) {
    batch->owner = identity_copy(&call->peer.identity);
    batch->label = read_name(call, "label");
    batch->key = read_name(call, "key");
    batch->unique = read_name(call, "unique");
    batch->retries = (int)params_integer(call, "retries", 0, RETRIES_MAX, POOLS_RETRIES);
    batch->halts = batch->mode == BATCH_MAPPED && params_bool(call, "halt");
    read_dependencies(call, batch);
    batch->timeout = read_timeout(call);
    if (params_words(call, "need", &batch->needs) > NEEDS_MAX)
        params_complain(call, "need", "a job can name at most %d needs", NEEDS_MAX);
    if (batch->mode == BATCH_ATTACHED && batch->retries > 0)
        params_complain(call, "retries",
                        "a job of `run` is never tried again; use `submit`, and then `log -f`");
}

/* Returns NULL, or why the pool cannot do that work, for the caller to free. */
static char *check_work(const Batch *batch, const Pool *pool) {
    bool mapped = batch->mode == BATCH_MAPPED;

    if (batch->kind == KIND_PAYLOAD && pool->limits.kind == KIND_COMMAND)
        return xasprintf("pool %s has no handler; say what command to run, or name a handler's pool with -p",
                         pool->name);
    if (batch->kind == KIND_COMMAND && pool->limits.kind == KIND_PAYLOAD)
        return xasprintf("pool %s has a handler, and runs no commands; %s", pool->name,
                         mapped ? "leave the command out, and give it JSON Lines or --text"
                                : "use --payload JSON");
    if (batch->kind == KIND_PAYLOAD && !words_are_empty(&batch->needs))
        return xasprintf(
            "a handler holds its resources for life, so a payload takes no --need; set need for pool %s",
            pool->name);
    return batch->kind == KIND_PAYLOAD ? NULL : template_check(batch_template(batch));
}

static bool require_resource(Call *call, const char *word) {
    const Settings *settings = &call->manager->config->settings;
    int64_t count = 0;
    AUTO_FREE char *name = need_parse(word, &count);
    Suggestion suggestion = {.typed = name};

    if (!name) {
        call_fail(call, ERROR_BAD_COMMAND, "a need is NAME or NAME=N, with N from 1 up; not %s", word);
        return false;
    }
    if (settings_find_resource(settings, name))
        return true;
    for (size_t i = 0; i < settings->resource_count; i++)
        suggestion_offer(&suggestion, settings->resources[i].name);
    if (suggestion.best)
        call_fail(call, ERROR_BAD_INPUT, "there is no resource %s; did you mean %s?", name, suggestion.best);
    else
        call_fail(call, ERROR_BAD_INPUT, "there is no resource %s; they are set in %s", name,
                  call->manager->instance->paths.config);
    return false;
}

Subqueue *require_subqueue(Call *call, const Batch *batch) {
    Scheduler *scheduler = &call->manager->scheduler;

    FOR_EACH_WORD(word, &batch->needs)
        if (!require_resource(call, word))
            return NULL;
    CLEANUP(subqueue_unref) Subqueue *subqueue = batch_subqueue(scheduler, batch);
    const Resource *lacking = subqueue_lacks(subqueue, SUPPLY_EXISTING);
    bool too_many = subqueue->user_queue->subqueues.size > SUBQUEUES_MAX;
    if (lacking)
        call_fail(call, ERROR_BAD_INPUT, "the job needs %" PRId64 " slots of %s, which has only %" PRId64,
                  subqueue_need(subqueue, lacking), lacking->name, lacking->size);
    else if (too_many)
        call_fail(call, ERROR_QUEUE_FULL, "your jobs in pool %s already have %d different sets of needs",
                  batch->pool, SUBQUEUES_MAX);
    return lacking || too_many ? NULL : TAKE(subqueue);
}

bool require_storage(Call *call, const Admission *admission) {
    const Storage *storage =
        &users_get(&call->manager->users, admission->subqueue->user_queue->user->uid)->storage;

    if (storage->commands < storage_commands_max(storage))
        return true;
    call_fail(call, ERROR_QUEUE_FULL,
              "your stored commands take %s, which is all that you may store; free some with `wpctl clean`",
              format_size(storage->commands).text);
    return false;
}

bool request_read(Call *call, Batch *batch, Admission *admission, AddJobs *add) {
    const char *pool_name = params_text(call, "pool");

    admission->priority = (int32_t)params_integer(call, "priority", -INT32_MAX, INT32_MAX, 0);
    add->items = read_work(call, batch);
    add->due = read_due(call);
    read_options(call, batch);
    batch->digests_values = batch->kind == KIND_PAYLOAD;
    add->digest = add->items && batch->key ? json_value_hash(add->items) : 0;
    Pool *pool = params_accept(call) ? require_configured_pool(call, pool_name) : NULL;
    if (!pool || !require_right_to_submit(call, pool))
        return false;
    AUTO_FREE char *problem = check_work(batch, pool);
    if (problem) {
        call_fail(call, ERROR_BAD_COMMAND, "%s", problem);
        return false;
    }
    batch->id = ++call->manager->last_batch;
    batch->pool = xstrdup(pool->name);
    if (batch->halts)
        admission->batch = scheduler_batch(&call->manager->scheduler, batch->id, pool);
    admission->subqueue = require_subqueue(call, batch);
    return admission->subqueue && require_storage(call, admission);
}

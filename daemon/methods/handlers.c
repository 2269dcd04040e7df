/* The method Restart, and the notes about handlers in the reply to Status. */
#include "methods/handlers.h"

#include <inttypes.h>

#include "base/text.h"
#include "manager/handlers.h"
#include "methods/access.h"

constexpr Usec LOADING_NOTED = SECOND;

bool caller_keeps_handler(const Call *call, const char *pool) {
    const PoolSettings *settings = settings_find_pool(&call->manager->config->settings, pool);

    return caller_is_admin(call) || (settings && settings->limits.kind == KIND_PAYLOAD &&
                                     settings->handler.account.identity.uid == call->peer.identity.uid);
}

bool handler_fails_to_start(const Pool *pool) {
    return pool->limits.kind == KIND_PAYLOAD && pool->failing && pool->handlers->failure;
}

json_t *describe_start_failure(const Call *call, const Pool *pool) {
    const HandlerPool *handlers = pool->handlers;
    AUTO_BUFFER Buffer printable = {};

    if (!handler_fails_to_start(pool))
        return nullptr;
    buffer_printf(&printable, "pool %s: %s", pool->name,
                  pool_ready_workers(pool) > 0 ? "its handlers go on, but the last new one did not start: "
                                               : "");
    add_escaped(&printable, handlers->failure);
    if (caller_keeps_handler(call, pool->name) && handlers->last_words) {
        buffer_add_text(&printable, "; its last words: ");
        add_escaped(&printable, handlers->last_words);
    }
    return json_string(printable.data);
}

void put_handler_status(json_t *object, const Call *call, const Pool *pool) {
    put(object, "handler", json_boolean(pool->limits.kind == KIND_PAYLOAD));
    put(object, "start_failure", describe_start_failure(call, pool));
}

static void note_jobs_of_other_kind(json_t *notes, const Pool *pool) {
    LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
        LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue)
            if (!subqueue_suits_pool(subqueue) && subqueue_first(subqueue))
                json_array_append_new(
                    notes, json_sprintf(
                               "job %" PRId64
                               " was submitted when pool %s had %s handler; restore that, or cancel the job",
                               subqueue_first(subqueue)->id, pool->name,
                               subqueue->kind == KIND_PAYLOAD ? "a" : "no"));
}

void note_handlers(json_t *notes, const Call *call, const Pool *pool) {
    json_array_append_new(notes, describe_start_failure(call, pool));
    note_jobs_of_other_kind(notes, pool);
    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool) {
        Usec age = call->manager->scheduler.now - worker->born;
        if (worker->kind == KIND_PAYLOAD && worker->phase == WORKER_STARTING && age >= LOADING_NOTED) {
            json_array_append_new(
                notes,
                json_sprintf(
                    "the handler of %s has not written its ready line to descriptor 4 in %s; it may still be loading",
                    worker->name, format_duration(age).text));
            return;
        }
    }
}

typedef struct RestartCall {
    RestartRequest request;
    Call *call;
    const Pool *pool;
} RestartCall;

static void on_restarted(RestartRequest *request, const char *failure) {
    AUTO_FREE RestartCall *self = container_of(request, RestartCall, request);
    const char *last_words = self->pool->handlers->last_words;

    int64_t size = pool_ready_workers(self->pool);
    AUTO_FREE char *left =
        size > 0 ? xasprintf("%" PRId64 " old one%s stay%s", size, plural(size), size == 1 ? "s" : "")
        : request->count > 0
            ? xstrdup("the pool now has none, as there was no room for a new one beside the old")
            : xstrdup("the pool had none before");

    if (failure)
        call_fail(self->call, ERROR_RESTART_FAILED, "pool %s: %s; %s%s%s", self->pool->name, failure, left,
                  last_words ? "; its last words: " : "", last_words ? last_words : "");
    else
        call_reply(self->call,
                   json_pack("{ss sI}", "pool", self->pool->name, "replaced", (json_int_t)request->count));
}

void method_restart(Call *call) {
    const char *name = params_text(call, "pool");

    params_require(call, "pool");
    Pool *pool = params_accept(call) ? require_configured_pool(call, name) : nullptr;
    if (!pool)
        return;
    if (pool->limits.kind == KIND_COMMAND) {
        call_fail(call, ERROR_BAD_COMMAND, "pool %s has no handler to restart", name);
    } else if (caller_keeps_handler(call, name) || require_admin(call, "restart another user's handlers")) {
        RestartCall *self = NEW(RestartCall);
        *self = (RestartCall){.request.done = on_restarted, .call = call, .pool = pool};
        log_info("uid %u restarts the handlers of pool %s", call->peer.identity.uid, name);
        handlers_restart(&call->manager->scheduler, pool, &self->request);
    }
}

/* Reload and Restart. */
#include <inttypes.h>

#include "manager/handlers.h"
#include "methods/access.h"
#include "methods/methods.h"
#include "proto/bytes.h"

typedef struct ReloadCall {
    ReloadRequest request;
    Call *call;
} ReloadCall;

static void on_done(ReloadRequest *request, const char *mistake, const Words *changes) {
    ReloadCall *self = container_of(request, ReloadCall, request);

    if (mistake)
        call_fail(self->call, ERROR_BAD_CONFIGURATION, "%s (the old configuration stays in force)", mistake);
    else
        call_reply(self->call, json_pack("{so}", "changes", words_to_json(changes)));
    free(self);
}

void method_reload(Call *call) {
    if (!params_accept(call) || !require_admin(call, "reload the configuration"))
        return;
    ReloadCall *self = NEW(ReloadCall);
    *self = (ReloadCall){.request.done = on_done, .call = call};
    reload_begin(call->manager, &self->request);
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
    Pool *pool = params_accept(call) ? require_configured_pool(call, name) : NULL;
    if (!pool)
        return;
    if (pool->limits.kind == KIND_COMMAND) {
        call_fail(call, ERROR_BAD_COMMAND, "pool %s has no handler to restart", name);
    } else if (caller_keeps_handler(call, name) || require_admin(call, "restart another user's handlers")) {
        RestartCall *self = NEW(RestartCall);
        *self = (RestartCall){.request.done = on_restarted, .call = call, .pool = pool};
        log_info("uid %u restarts the handlers of pool %s", call->peer.identity.uid, name);
        handlers_restart(call->manager, pool, &self->request);
    }
}

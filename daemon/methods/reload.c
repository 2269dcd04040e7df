/* The method Reload. manager/reload.c does the work. */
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
    reload_begin(&call->manager->reloader, &self->request);
}

/* Cancel. */
#include <inttypes.h>

#include "manager/bulk.h"
#include "methods/access.h"
#include "methods/feed.h"
#include "methods/methods.h"
#include "methods/search.h"
#include "store/writes.h"

typedef struct CancelCall {
    Search search;
    CancelInputs inputs;
    Bulk bulk;
    Cancellation cancellation;
    int64_t batches_closed;
} CancelCall;

static void cancel_free(CancelCall *self) {
    search_free(&self->search);
    free(self);
}

static void on_done(Bulk *bulk) {
    CancelCall *self = container_of(bulk, CancelCall, bulk);
    Call *call = self->search.call;
    int64_t ended = bulk->jobs->size - self->cancellation.ended - self->cancellation.stopping;

    if (self->cancellation.of_others > 0)
        log_info("uid %u cancelled %" PRId64 " job%s of other users", call->peer.identity.uid,
                 self->cancellation.of_others, plural(self->cancellation.of_others));
    if (require_recorded(call, &bulk->barrier))
        call_reply(call, json_pack("{sI sI sI sI}", "cancelled", (json_int_t)self->cancellation.ended,
                                   "stopping", (json_int_t)self->cancellation.stopping, "ended",
                                   (json_int_t)ended, "batches_closed", (json_int_t)self->batches_closed));
    cancel_free(self);
}

static void on_found(Search *search, bool ok) {
    CancelCall *self = container_of(search, CancelCall, search);

    if (!ok || !search_require_admin_for_others(search, "cancel another user's job")) {
        cancel_free(self);
        return;
    }
    self->cancellation.jobs = &search->select.matches.ids;
    self->cancellation.states = search->selection.states;
    self->cancellation.requester =
        scheduler_user(&search->call->manager->scheduler, search->call->peer.identity.uid);
    self->bulk =
        (Bulk){search->call->manager, &search->select.matches.ids, &self->cancellation, .done = on_done};
    bulk_start(&self->bulk);
}

static void on_inputs_cancelled(StoreRequest *request) {
    search_start(&container_of(request, CancelCall, inputs.request)->search, false);
}

void method_cancel(Call *call) {
    CancelCall *self = NEW(CancelCall);
    Selection *selection = &self->search.selection;
    bool all = params_bool(call, "all");

    search_read(&self->search, call, on_found);
    self->cancellation.stop_reason = params_bool(call, "withdraw") ? STOP_WITHDRAWN : STOP_CANCELLED;
    if (self->cancellation.stop_reason == STOP_WITHDRAWN)
        selection->states &= STATES_UNSTARTED;
    selection->untried = params_bool(call, "untried");
    if (selection->untried && selection->ids.size > 0)
        params_complain(call, "untried", "untried goes with a selection, and not with ids");
    if (all)
        search_widen(&self->search);
    if (!self->search.selective)
        params_complain(call, "ids", "say which jobs to cancel: ids or a selection");
    if (!params_accept(call) || (all && !require_admin(call, "cancel every user's jobs"))) {
        cancel_free(self);
        return;
    }
    if (selection->ids.size == 0)
        selection->states &= STATES_UNFINISHED;
    self->batches_closed = feeds_close(call->manager, selection);
    self->inputs.selection = selection;
    if (call->manager->orphaned_batches.size > 0 && selection->ids.size == 0 &&
        state_in(JOB_QUEUED, selection->states))
        store_cancel_inputs(call->manager->store, &self->inputs, on_inputs_cancelled);
    else
        search_start(&self->search, false);
}

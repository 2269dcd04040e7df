/* Cancel. */
#include <inttypes.h>

#include "manager/bulk.h"
#include "methods/access.h"
#include "methods/feed.h"
#include "methods/methods.h"
#include "methods/search.h"
#include "store/writes.h"

typedef struct Cancellation {
    Search search;
    CancelInputs inputs;
    Bulk bulk;
    StopReason stop_reason; /* on the caller's own */
    int64_t cancelled, stopping, batches_closed, of_others;
} Cancellation;

static void cancellation_free(Cancellation *self) {
    search_free(&self->search);
    free(self);
}

static void on_done(Bulk *bulk) {
    Cancellation *self = container_of(bulk, Cancellation, bulk);
    Call *call = self->search.call;
    int64_t ended = bulk->jobs->size - self->cancelled - self->stopping;

    if (self->of_others > 0)
        log_info("uid %u cancelled %" PRId64 " job%s of other users", call->peer.identity.uid,
                 self->of_others, plural(self->of_others));
    if (require_recorded(call, &bulk->barrier))
        call_reply(call, json_pack("{sI sI sI sI}", "cancelled", (json_int_t)self->cancelled, "stopping",
                                   (json_int_t)self->stopping, "ended", (json_int_t)ended, "batches_closed",
                                   (json_int_t)self->batches_closed));
    cancellation_free(self);
}

static void cancel(Bulk *bulk, Job *job) {
    Cancellation *self = container_of(bulk, Cancellation, bulk);
    bool own = job_user(job)->uid == self->search.call->peer.identity.uid;

    if (!state_in(job_visible_state(job), self->search.selection.states))
        return;
    self->of_others += !own;
    if (scheduler_cancel(&bulk->manager->scheduler, job, own ? self->stop_reason : STOP_CANCELLED_BY_ADMIN))
        self->cancelled++;
    else
        self->stopping++;
}

static void on_found(Search *search, bool ok) {
    Cancellation *self = container_of(search, Cancellation, search);

    if (!ok || !search_require_admin_for_others(search, "cancel another user's job")) {
        cancellation_free(self);
        return;
    }
    self->bulk = (Bulk){search->call->manager, &search->select.matches.ids, .bans = true, .visit = cancel,
                        .done = on_done};
    bulk_start(&self->bulk);
}

static void on_inputs_cancelled(StoreRequest *request) {
    search_start(&container_of(request, Cancellation, inputs.request)->search, false);
}

void method_cancel(Call *call) {
    Cancellation *self = NEW(Cancellation);
    Selection *selection = &self->search.selection;
    bool all = params_bool(call, "all");

    search_read(&self->search, call, on_found);
    self->stop_reason = params_bool(call, "withdraw") ? STOP_WITHDRAWN : STOP_CANCELLED;
    if (self->stop_reason == STOP_WITHDRAWN)
        selection->states &= STATES_UNSTARTED;
    selection->untried = params_bool(call, "untried");
    if (selection->untried && selection->ids.size > 0)
        params_complain(call, "untried", "untried goes with a selection, and not with ids");
    if (all)
        search_widen(&self->search);
    if (!self->search.selective)
        params_complain(call, "ids", "say which jobs to cancel: ids or a selection");
    if (!params_accept(call) || (all && !require_admin(call, "cancel every user's jobs"))) {
        cancellation_free(self);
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

/* Prioritize. */
#include "manager/bulk.h"
#include "methods/methods.h"
#include "methods/search.h"
#include "store/writes.h"

typedef struct Prioritizing {
    Search search;
    Bulk bulk;
    int32_t priority;
    IdSet in_step;
    int64_t changed;
} Prioritizing;

static void prioritizing_free(Prioritizing *self) {
    search_free(&self->search);
    free(self);
}

static void change(Bulk *bulk, Job *job) {
    Prioritizing *self = container_of(bulk, Prioritizing, bulk);

    if (job_visible_state(job) == JOB_RUNNING)
        return;
    scheduler_set_priority(job, self->priority);
    idset_add(&self->in_step, job->id);
    self->changed++;
}

static void on_step_stored(StoreRequest *request) {
    SetPriority *set = container_of(request, SetPriority, request);

    idset_free(&set->ids);
    free(set);
}

static void store_step(Bulk *bulk) {
    Prioritizing *self = container_of(bulk, Prioritizing, bulk);
    SetPriority *set = NEW(SetPriority);

    *set = (SetPriority){.ids = TAKE(self->in_step), .priority = self->priority};
    store_set_priority(bulk->manager->store, set, on_step_stored);
}

static void on_done(Bulk *bulk) {
    Prioritizing *self = container_of(bulk, Prioritizing, bulk);

    if (require_recorded(self->search.call, &bulk->barrier))
        call_reply(self->search.call, json_pack("{sI sI}", "changed", (json_int_t)self->changed, "started",
                                                (json_int_t)(bulk->jobs->size - self->changed)));
    prioritizing_free(self);
}

static void on_found(Search *search, bool ok) {
    Prioritizing *self = container_of(search, Prioritizing, search);

    if (!ok || !search_require_admin_for_others(search, "change another user's job")) {
        prioritizing_free(self);
        return;
    }
    self->bulk = (Bulk){search->call->manager, &search->select.matches.ids, .visit = change,
                        .end_step = store_step, .done = on_done};
    bulk_start(&self->bulk);
}

void method_prioritize(Call *call) {
    Prioritizing *self = NEW(Prioritizing);

    params_require(call, "priority");
    self->priority = (int32_t)params_integer(call, "priority", -INT32_MAX, INT32_MAX, 0);
    search_read(&self->search, call, on_found);
    if (!self->search.selective)
        params_complain(call, "ids", "say which jobs to change: ids or a selection");
    if (!params_accept(call)) {
        prioritizing_free(self);
        return;
    }
    if (self->search.selection.ids.size == 0)
        self->search.selection.states &= STATES_UNSTARTED;
    search_start(&self->search, false);
}

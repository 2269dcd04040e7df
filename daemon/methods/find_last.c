/* The method FindLast, which is behind --last. */
#include "methods/search.h"

typedef struct FindLast {
    Search search;
    FindLastBatch find;
} FindLast;

static void find_last_free(FindLast *self) {
    matches_free(&self->find.select.matches);
    search_free(&self->search);
    free(self);
}

static void on_found(StoreRequest *request) {
    FindLast *self = container_of(request, FindLast, find.select.request);
    Call *call = self->search.call;

    if (!require_read(call, request)) {
        /* It has been answered. */
    } else if (self->find.is_found) {
        call_reply(call, json_pack("{sI so*}", "batch", (json_int_t)self->search.selection.batch, "id",
                                   self->find.only_job ? json_integer(self->find.only_job) : nullptr));
    } else {
        search_fail_empty(&self->search);
    }
    find_last_free(self);
}

static void on_caught_up(StoreRequest *barrier) {
    FindLast *self = container_of(barrier, FindLast, search.barrier);

    search_note_live_states(&self->search);
    self->find.selection = &self->search.selection;
    store_find_last_batch(self->search.call->manager->store, &self->find, on_found);
}

void method_find_last(Call *call) {
    FindLast *self = NEW(FindLast);
    const Selection *selection = &self->search.selection;

    search_read(&self->search, call, nullptr);
    if (selection->ids.size > 0 || selection->batch)
        params_complain(call, "ids",
                        "the last submission is found by a selection, and not by ids or a batch");
    if (search_accept(&self->search) && (!selection->pool || require_pool(call, selection->pool)))
        store_barrier(call->manager->store, &self->search.barrier, false, on_caught_up);
    else
        find_last_free(self);
}

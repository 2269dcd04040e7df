/* Follow. The next page is read only when the last has been sent, so a client that never reads costs
 * one page. */
#include <inttypes.h>

#include "methods/describe.h"
#include "methods/watch.h"
#include "store/reads.h"

typedef struct Follow {
    Watch watch;
    Hook drained;
    LoadOutcomes load;
} Follow;

static void follow_free(Follow *self) {
    watch_end(&self->watch);
    job_records_free(&self->load.records);
    free(self);
}

static json_t *describe_page(const LoadOutcomes *load) {
    static const char *const inputs[] = {
        [INPUT_COMPLETE] = "complete", [INPUT_OPEN] = "open", [INPUT_CUT_SHORT] = "cut_short"};
    json_t *page = json_object(), *outcomes = json_array();

    LIST_FOR_EACH(JobRecord, record, &load->records, node)
        json_array_append_new(outcomes, describe_outcome(record));
    put(page, "outcomes", outcomes);
    put(page, "sequence", json_integer(load->after));
    put(page, "size", json_integer(load->size));
    put(page, "input", json_string_nocheck(inputs[load->input]));
    return page;
}

/* Returns whether the call goes on. */
static bool answer(Call *call, const LoadOutcomes *load) {
    if (!require_read(call, &load->request))
        return false;
    if (!load->exists || load->owner != call->peer.identity.uid) {
        call_fail(call, ERROR_NO_SUCH_JOB, "you have no batch %" PRId64, load->batch);
        return false;
    }
    bool goes_on = (load->input == INPUT_OPEN || load->delivered < load->size) && !call_is_abandoned(call);
    (goes_on ? call_reply_and_continue : call_reply)(call, describe_page(load));
    return goes_on;
}

static void on_loaded(StoreRequest *request) {
    Follow *self = OWNER(request, Follow, load.request);

    if (!answer(self->watch.call, &self->load)) {
        follow_free(self);
        return;
    }
    job_records_free(&self->load.records);
    self->watch.stale |= !self->load.caught_up;
    call_when_drained(self->watch.call, &self->drained);
}

static void look(Watch *watch) {
    store_load_outcomes(watch->manager->store, &OWNER(watch, Follow, watch)->load, on_loaded);
}

static void on_drained(Hook *hook) {
    watch_sleep(&OWNER(hook, Follow, drained)->watch);
}

void method_follow(Call *call) {
    BatchId batch = params_integer(call, "batch", 1, ID_MAX, 0);
    int64_t after = params_integer(call, "after", 0, ID_MAX, 0);

    params_require(call, "batch");
    if (!params_accept(call))
        return;
    Follow *self = NEW(Follow);
    self->drained.fire = on_drained;
    self->load = (LoadOutcomes){.batch = batch, .after = after, .delivered = after ? -1 : 0};
    watch_begin(&self->watch, call, batch, 0, look);
    look(&self->watch);
}

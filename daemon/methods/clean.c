/* The method Clean. It is a single step, because manager/cleaner.c has steps of its own. */
#include "methods/access.h"
#include "methods/bulk.h"

typedef struct Clean {
    Bulk bulk;
    Cleaner cleaner;
} Clean;

static bool goes_on(Cleaner *cleaner) {
    return !call_is_abandoned(container_of(cleaner, Clean, cleaner)->bulk.call);
}

static void on_cleaned(Cleaner *cleaner) {
    bulk_step_written(&container_of(cleaner, Clean, cleaner)->bulk, &cleaner->removal.request, false);
}

static void step(Bulk *bulk) {
    Cleaner *cleaner = &container_of(bulk, Clean, bulk)->cleaner;

    *cleaner = (Cleaner){&bulk->call->manager->cleaner_context, goes_on, on_cleaned};
    cleaner_start(cleaner, idset_copy(bulk->jobs), INT64_MAX, SHRINK_IF_ANY_FREE);
}

static void reply(Bulk *bulk) {
    const Cleaner *cleaner = &container_of(bulk, Clean, bulk)->cleaner;

    call_reply(bulk->call,
               json_pack("{sI sI sI}", "removed", (json_int_t)cleaner->removed, "awaited",
                         (json_int_t)cleaner->kept, "unfinished",
                         (json_int_t)matches_count(&bulk->search.select.matches, STATES_UNFINISHED)));
}

static void free_clean(Bulk *bulk) {
    free(container_of(bulk, Clean, bulk));
}

static const BulkMethod clean = {"say which jobs to delete: ids, a selection or all", .step = step,
                                 .reply = reply, .free = free_clean};

void method_clean(Call *call) {
    Clean *self = NEW(Clean);
    Search *search = &self->bulk.search;
    bool all = params_bool(call, "all");

    bulk_read(&self->bulk, call, &clean);
    search->selective |= all;
    search->selection.any_owner |= all && caller_is_trusted(call) && !params_has(call, "owner");
    if (bulk_accept(&self->bulk))
        bulk_start(&self->bulk);
}

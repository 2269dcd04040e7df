/* Deletes jobs step by step. The pins are gathered again before each step, since clients come and go. */
#include "manager/cleaner.h"

static void account(Cleaner *cleaner) {
    IdSet *interrupted = cleaner->context->interrupted;
    const Removal *removal = &cleaner->removal;

    cleaner->removed += removal->removed;
    cleaner->kept += removal->kept;
    failures_forget(cleaner->context->failures, &removal->ids,
                    (IdRange){removal->from, removal->next ? removal->next - 1 : ID_MAX});
    for (JobId id = removal->from;
         (id = idset_from(interrupted, id)) && (!removal->next || id < removal->next); id++)
        if (idset_contains(&removal->ids, id))
            idset_remove(interrupted, id);
}

static void on_shrunk(StoreRequest *request) {
    Cleaner *cleaner = container_of(request, Cleaner, shrink.request);

    if (request->result == STORE_DONE && cleaner->shrink.pages_left > 0 && cleaner->goes_on(cleaner))
        store_shrink(cleaner->context->store, &cleaner->shrink, on_shrunk);
    else
        cleaner->done(cleaner);
}

static void on_step(StoreRequest *request);

static void step(Cleaner *cleaner) {
    cleaner->removal.pinned = pins_gather(cleaner->context->pins);
    store_remove_jobs(cleaner->context->store, &cleaner->removal, on_step);
}

static void on_step(StoreRequest *request) {
    Cleaner *cleaner = container_of(request, Cleaner, removal.request);
    Removal *removal = &cleaner->removal;

    pinned_free(&removal->pinned);
    if (request->result == STORE_DONE)
        account(cleaner);
    removal->from = removal->next;
    if (request->result == STORE_DONE && removal->next && cleaner->goes_on(cleaner)) {
        step(cleaner);
        return;
    }
    idset_free(&removal->ids);
    if (request->result == STORE_DONE && cleaner->shrink.rule != SHRINK_NEVER && cleaner->goes_on(cleaner))
        store_shrink(cleaner->context->store, &cleaner->shrink, on_shrunk);
    else
        cleaner->done(cleaner);
}

void cleaner_start(Cleaner *cleaner, IdSet jobs, int64_t sequence_max, ShrinkRule rule) {
    cleaner->removed = cleaner->kept = 0;
    cleaner->removal = (Removal){.ids = jobs, .sequence_max = sequence_max, .from = 1};
    cleaner->shrink = (Shrink){.rule = rule};
    step(cleaner);
}

#include "manager/cleaner.h"

#include "manager/manager.h"

static Pinned gather_pins(const Manager *manager) {
    Pinned pinned = {0};
    Buffer ranges = {0};

    LIST_FOR_EACH(Pin, pin, &manager->pins, node) {
        ranges_add_set(&ranges, &pin->ids);
        if (pin->batch.batch)
            buffer_add(&pinned.batches, &pin->batch, sizeof pin->batch);
        if (pin->label)
            buffer_add_word(&pinned.labels, pin->label);
    }
    pinned.ids = idset_of_ranges(&ranges);
    return pinned;
}

static void account(Cleaner *cleaner) {
    Manager *manager = cleaner->manager;
    const Removal *removal = &cleaner->removal;

    cleaner->removed += removal->removed;
    cleaner->kept += removal->kept;
    for (JobId id = removal->from;
         (id = idset_from(&manager->interrupted, id)) && (!removal->next || id < removal->next); id++)
        if (idset_contains(&removal->ids, id))
            idset_remove(&manager->interrupted, id);
}

static void on_step(StoreRequest *request);

static void step(Cleaner *cleaner) {
    cleaner->removal.pinned = gather_pins(cleaner->manager);
    store_remove_jobs(cleaner->manager->store, &cleaner->removal, on_step);
}

static void on_step(StoreRequest *request) {
    Cleaner *cleaner = OWNER(request, Cleaner, removal.request);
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
    cleaner->done(cleaner);
}

void cleaner_start(Cleaner *cleaner, IdSet jobs, int64_t sequence_max) {
    cleaner->removed = cleaner->kept = 0;
    cleaner->removal = (Removal){.ids = jobs, .sequence_max = sequence_max, .from = 1};
    step(cleaner);
}

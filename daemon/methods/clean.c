/* Clean. */
#include "manager/cleaner.h"
#include "methods/access.h"
#include "methods/methods.h"
#include "methods/search.h"

typedef struct Cleaning {
    Search search;
    Cleaner cleaner;
} Cleaning;

static void cleaning_free(Cleaning *self) {
    search_free(&self->search);
    free(self);
}

static bool goes_on(Cleaner *cleaner) {
    return !call_is_abandoned(container_of(cleaner, Cleaning, cleaner)->search.call);
}

static void on_cleaned(Cleaner *cleaner) {
    Cleaning *self = container_of(cleaner, Cleaning, cleaner);

    if (require_written(self->search.call, &cleaner->removal.request))
        call_reply(self->search.call,
                   json_pack("{sI sI sI}", "removed", (json_int_t)cleaner->removed, "awaited",
                             (json_int_t)cleaner->kept, "unfinished",
                             (json_int_t)matches_count(&self->search.select.matches, STATES_UNFINISHED)));
    cleaning_free(self);
}

static void on_found(Search *search, bool ok) {
    Cleaning *self = container_of(search, Cleaning, search);

    if (!ok || !search_require_own_jobs(search)) {
        cleaning_free(self);
        return;
    }
    self->cleaner = (Cleaner){search->call->manager, goes_on, on_cleaned};
    cleaner_start(&self->cleaner, TAKE(search->select.matches.ids), INT64_MAX);
}

void method_clean(Call *call) {
    Cleaning *self = NEW(Cleaning);
    Selection *selection = &self->search.selection;
    bool all = params_bool(call, "all");

    search_read(&self->search, call, on_found);
    if (!self->search.selective && !all)
        params_complain(call, "ids", "say which jobs to delete: ids, a selection or all");
    if (!params_accept(call)) {
        cleaning_free(self);
        return;
    }
    selection->any_owner |= all && caller_is_trusted(call);
    search_start(&self->search, false);
}

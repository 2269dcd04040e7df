/* Reads a call's ids or selection, finds those jobs in the store, and checks the caller's right to them. */
#include "methods/search.h"

#include "methods/access.h"
#include "methods/pin.h"

static void complain_of_state(Call *call, const char *name) {
    AUTO_BUFFER Buffer known = {};

    for (JobState state = 0; state < JOB_STATE_COUNT; state++)
        buffer_printf(&known, "%s, ", job_state_name(state));
    params_complain(call, "states", "there is no state \"%s\"; there are %sand unsuccessful", name,
                    known.data);
}

static StateSet read_states(Call *call) {
    const json_t *array = params_array(call, "states");
    StateSet states = array ? 0 : STATES_ALL;

    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *name = json_string_value(json_array_get(array, i));
        StateSet named = name ? state_set_named(name) : 0;
        if (!named)
            complain_of_state(call, name ? name : "");
        states |= named;
    }
    return states;
}

void search_read(Search *search, Call *call, void (*done)(Search *search, bool ok)) {
    Selection *selection = &search->selection;

    *search = (Search){.call = call, .done = done};
    selection->ids = params_ids(call, "ids");
    if (params_has(call, "ids") && selection->ids.size == 0)
        params_complain(call, "ids", "ids is empty");
    selection->owner = call->peer.identity.uid;
    selection->any_owner = selection->ids.size > 0;
    selection->label = params_text(call, "label");
    selection->pool = params_text(call, "pool");
    selection->batch = params_integer(call, "batch", 1, ID_MAX, 0);
    selection->states = read_states(call);

    bool filters = selection->label || selection->pool || selection->batch || params_has(call, "states");
    if (filters && selection->ids.size > 0)
        params_complain(call, "ids", "give either ids or a selection (label, state, pool), not both");
    search->selective = filters || selection->ids.size > 0;
}

void search_widen(Search *search) {
    Selection *selection = &search->selection;

    /* Only a trusted caller may search all users' jobs by label or batch, because the result would reveal
     * other users' labels. */
    selection->any_owner |= caller_is_trusted(search->call) || (!selection->label && !selection->batch);
    search->selective = true;
}

static bool require_all_found(Search *search) {
    const IdSet *wanted = &search->selection.ids, *found = &search->select.matches.ids;
    const char *pool = search->selection.pool;

    /* A pool that has left the file is still a fair way to name its jobs. */
    if (pool && found->size == 0)
        return require_pool(search->call, pool);
    if (wanted->size <= found->size)
        return true;
    JobId id = wanted->ranges[0].first;
    while (idset_contains(found, id))
        id = idset_from(wanted,
                        MIN(idset_range_from(found, id)->last, idset_range_from(wanted, id)->last) + 1);
    fail_no_such_job(search->call, id);
    return false;
}

static void on_selected(StoreRequest *request) {
    Search *search = container_of(request, Search, select.request);

    search->done(search, require_read(search->call, request) && require_all_found(search));
}

static void on_caught_up(StoreRequest *barrier) {
    Search *search = container_of(barrier, Search, barrier);
    Selection *selection = &search->selection;
    StateSet unfinished = selection->states & STATES_UNFINISHED;

    live_states_free(&selection->live);
    if (unfinished && unfinished != STATES_UNFINISHED)
        selection->live = scheduler_live_states(&search->call->manager->scheduler);
    search->select.selection = &search->selection;
    store_select_jobs(search->call->manager->store, &search->select, on_selected);
}

void search_start(Search *search, bool retries_forever) {
    /* A long list of ids is many times as large in JSON, and nothing else points into the parameters then. */
    if (search->selection.ids.size > 0)
        call_drop_parameters(search->call, 0);
    store_barrier(search->call->manager->store, &search->barrier, retries_forever, on_caught_up);
}

void search_fix(Search *search) {
    live_states_free(&search->selection.live);
    idset_free(&search->selection.ids);
    search->selection =
        (Selection){.ids = TAKE(search->select.matches.ids), .any_owner = true, .states = STATES_ALL};
}

Pin *search_protect(const Search *search) {
    const Selection *selection = &search->selection;
    Pin *pin = call_pin(search->call);

    FOR_EACH_RANGE(range, selection->ids.size > 0 ? &selection->ids : &search->select.matches.ids)
        idset_add_range(&pin->jobs, *range);
    pin->batch.batch = selection->batch ? selection->batch : pin->batch.batch;
    if (selection->label && !pin->label)
        pin->label = xasprintf("%u:%s", selection->owner, selection->label);
    return pin;
}

bool search_require_own_jobs(const Search *search) {
    const Matches *matches = &search->select.matches;

    return search->selection.ids.size == 0 || !matches->foreign ||
           require_own_job(search->call, matches->foreign, matches->foreign_owner);
}

bool search_require_admin_for_others(const Search *search, const char *to_do) {
    const Scheduler *scheduler = &search->call->manager->scheduler;
    const IdSet *ids = &search->selection.ids;

    for (const Job *job = search->select.matches.foreign ? scheduler_job_among(scheduler, ids, 1) : nullptr;
         job; job = scheduler_job_among(scheduler, ids, job->id + 1))
        if (job_user(job)->uid != search->selection.owner)
            return require_admin(search->call, to_do);
    return true;
}

void search_fail_empty(const Search *search) {
    const Selection *selection = &search->selection;

    if (selection->label && !selection->pool && selection->states == STATES_ALL)
        call_fail(search->call, ERROR_NO_SUCH_JOB,
                  "you have no job labelled %s; `wpctl list --all` shows the labels", selection->label);
    else
        call_fail(search->call, ERROR_NO_SUCH_JOB, "none of your jobs matches that selection");
}

void search_free(Search *search) {
    live_states_free(&search->selection.live);
    idset_free(&search->selection.ids);
    matches_free(&search->select.matches);
}

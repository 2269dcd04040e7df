/* Reads a call's ids or selection, finds those jobs in the store, and checks the caller's right to them. */
#include "methods/search.h"

#include "base/clock.h"
#include "methods/access.h"
#include "methods/pin.h"

static void complain_of_state(Call *call, const char *name) {
    AUTO_BUFFER Buffer known = {};

    for (JobState state = 0; state < JOB_STATE_COUNT; state++)
        buffer_printf(&known, "%s, ", job_state_name(state));
    params_complain(call, "states", "there is no state \"%s\"; there are %spaused and unsuccessful", name,
                    known.data);
}

/* "paused" is no state of its own, since such a job is also waiting or running. */
static StateSet read_states(Call *call, bool *only_paused) {
    const json_t *array = params_array(call, "states");
    StateSet states = array ? 0 : STATES_ALL;

    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *name = json_string_value(json_array_get(array, i));
        StateSet named = name ? state_set_named(name) : 0;
        if (name && streq(name, "paused")) {
            *only_paused = true;
            named = STATES_UNFINISHED;
        }
        if (!named)
            complain_of_state(call, name ? name : "");
        states |= named;
    }
    if (*only_paused && json_array_size(array) > 1)
        params_complain(call, "states", "paused cannot be selected together with other states");
    return states;
}

static void read_ids(Search *search) {
    Call *call = search->call;
    AUTO_IDSET IdSet ranges = params_ids(call, "ranges");
    RangeArray all = {};

    search->required = params_ids(call, "ids");
    ranges_add_set(&all, &search->required);
    ranges_add_set(&all, &ranges);
    search->selection.ids = idset_of_ranges(&all);
    if ((params_has(call, "ids") || params_has(call, "ranges")) && search->selection.ids.size == 0)
        params_complain(call, "ids", "ids is empty");
}

static Usec read_since(Call *call) {
    const char *text = params_text(call, "since");
    Usec span = NEVER;

    if (text && parse_duration(text, &span) < 0)
        params_complain(call, "since", "--since takes a duration, such as 30m, 12h or 2d; not %s", text);
    return MAX(wall_now() - span, 0);
}

void search_read(Search *search, Call *call, void (*done)(Search *search, bool ok)) {
    static const char *const filters[] = {"label", "pool",  "batch", "states",
                                          "key",   "group", "since", "owner"};
    Selection *selection = &search->selection;

    *search = (Search){.call = call, .done = done};
    read_ids(search);
    selection->owner = (uid_t)params_integer(call, "owner", 0, UINT32_MAX - 1, call->peer.identity.uid);
    selection->any_owner = selection->ids.size > 0;
    selection->label = params_text(call, "label");
    selection->pool = params_text(call, "pool");
    selection->key = params_text(call, "key");
    selection->group = params_text(call, "group");
    selection->batch = params_integer(call, "batch", 1, ID_MAX, 0);
    selection->since = read_since(call);
    selection->states = read_states(call, &selection->only_paused);
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        search->selective |= params_has(call, filters[i]);
    if (search->selective && selection->ids.size > 0)
        params_complain(call, "ids",
                        "give either ids or a selection (label, state, pool and so on), not both");
    search->selective |= selection->ids.size > 0;
}

/* A search by these among other users' jobs would reveal them. */
static bool names_private_things(const Selection *selection) {
    return selection->label || selection->key || selection->group;
}

static bool is_for_another_owner(const Search *search) {
    return search->selection.owner != search->call->peer.identity.uid;
}

static bool require_trust(Call *call, const char *to_do) {
    if (!caller_is_trusted(call))
        call_fail(call, ERROR_NOT_ALLOWED, "only root may %s", to_do);
    return caller_is_trusted(call);
}

bool search_accept(const Search *search) {
    Call *call = search->call;

    return params_accept(call) &&
           (!is_for_another_owner(search) ||
            (require_admin(call, "select another user's jobs") &&
             (!names_private_things(&search->selection) ||
              require_trust(call, "select another user's jobs by their label, key or group"))));
}

void search_widen(Search *search) {
    Selection *selection = &search->selection;

    if (!params_has(search->call, "owner"))
        selection->any_owner |=
            caller_is_trusted(search->call) || (!names_private_things(selection) && !selection->batch);
    search->selective = true;
}

/* Returns 0 if there is none. */
static JobId first_missing(const IdSet *wanted, const IdSet *found) {
    JobId id = idset_from(wanted, 1);

    while (id && idset_contains(found, id))
        id = idset_from(wanted,
                        MIN(idset_range_from(found, id)->last, idset_range_from(wanted, id)->last) + 1);
    return id;
}

static bool require_all_found(Search *search) {
    const IdSet *found = &search->select.matches.ids;
    const Selection *selection = &search->selection;
    JobId missing = first_missing(&search->required, found);

    /* A pool that has left the file is still a fair way to name its jobs. */
    if (selection->pool && found->size == 0)
        return require_pool(search->call, selection->pool);
    if (missing)
        fail_no_such_job(search->call, missing);
    else if (selection->ids.size > 0 && found->size == 0)
        call_fail(search->call, ERROR_NO_SUCH_JOB,
                  "there is no job in that range; `wpctl list --all` shows those there are");
    return !missing && (selection->ids.size == 0 || found->size > 0);
}

static void on_selected(StoreRequest *request) {
    Search *search = container_of(request, Search, select.request);

    search->done(search, require_read(search->call, request) && require_all_found(search));
}

void search_note_live_states(Search *search) {
    Selection *selection = &search->selection;
    StateSet unfinished = selection->states & STATES_UNFINISHED;

    live_states_free(&selection->live);
    if (unfinished && unfinished != STATES_UNFINISHED)
        selection->live = scheduler_live_states(&search->call->manager->scheduler);
}

static void on_caught_up(StoreRequest *barrier) {
    Search *search = container_of(barrier, Search, barrier);

    search_note_live_states(search);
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
    idset_free(&search->required);
    search->required = idset_copy(&search->selection.ids);
}

Pin *search_protect(const Search *search) {
    const Selection *selection = &search->selection;
    Pin *pin = call_pin(search->call);
    JobId last_id = search->call->manager->scheduler.last_id;

    FOR_EACH_RANGE(range, selection->ids.size > 0 ? &selection->ids : &search->select.matches.ids)
        if (range->first <= last_id)
            idset_add_range(&pin->jobs, (IdRange){range->first, MIN(range->last, last_id)});
    pin->batch.batch = selection->batch ? selection->batch : pin->batch.batch;
    if (selection->label && !pin->label)
        pin->label = xasprintf("%u:%s", selection->owner, selection->label);
    return pin;
}

bool search_require_own_jobs(const Search *search) {
    const Matches *matches = &search->select.matches;

    if (is_for_another_owner(search))
        return require_trust(search->call, "do that to another user's jobs");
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

    if (selection->label && !selection->pool && selection->states == STATES_ALL && !selection->since &&
        !selection->key && !selection->group && !is_for_another_owner(search))
        call_fail(search->call, ERROR_NO_SUCH_JOB,
                  "you have no job labelled %s; `wpctl list --all` shows the labels", selection->label);
    else
        call_fail(search->call, ERROR_NO_SUCH_JOB, "none of %s jobs matches that selection",
                  is_for_another_owner(search) ? "that user's" : "your");
}

void search_free(Search *search) {
    idset_free(&search->required);
    live_states_free(&search->selection.live);
    idset_free(&search->selection.ids);
    matches_free(&search->select.matches);
}

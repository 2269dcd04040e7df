/* Scans the table `jobs` on the reader thread, in turns of a limited number of rows. */
#include "store/select.h"

#include "store/database.h"

constexpr int ROWS_A_TURN = 5000;

/* The match is computed as a column, not in the WHERE clause, so that every row is counted and a turn ends
 * even if nothing matches. */
#define SCAN(table_and_condition)                                                                              \
    "SELECT j.id, j.size, j.state, b.input, b.uid, (?2 IS NULL OR b.uid = ?2) AND (?3 IS NULL OR b.pool = ?3)" \
    "  AND (?4 IS NULL OR b.label = ?4) AND (?5 IS NULL OR b.id = ?5) AND (NOT ?6 OR j.attempts = 0)"          \
    " FROM " table_and_condition " j.id >= ?1 ORDER BY j.id"

static const char scan_all[] = SCAN("jobs j CROSS JOIN batches b ON b.id = j.batch WHERE");
static const char scan_unfinished[] = SCAN(
    "jobs j INDEXED BY unfinished_jobs CROSS JOIN batches b ON b.id = j.batch WHERE j.outcome IS NULL AND");

void matches_free(Matches *matches) {
    idset_free(&matches->ids);
    idset_free(&matches->unsuccessful);
    *matches = (Matches){};
}

int64_t matches_count(const Matches *matches, StateSet states) {
    int64_t count = 0;

    for (JobState state = 0; state < JOB_STATE_COUNT; state++)
        count += state_in(state, states) ? matches->counts[state] : 0;
    return count;
}

static void add_matches(SelectJobs *select, IdRange ids, JobState state, InputState input) {
    Matches *matches = &select->matches;

    if (state >= JOB_STATE_COUNT || !state_in(state, select->selection->states))
        return;
    idset_add_range(&matches->ids, ids);
    matches->counts[state] += idrange_size(ids);
    for (JobId id = ids.first;
         state_in(state, STATES_UNSUCCESSFUL) && id <= ids.last && matches->unsuccessful.size < SAMPLE_SIZE;
         id++)
        idset_add(&matches->unsuccessful, id);
    matches->input_open |= input == INPUT_OPEN;
    matches->input_cut_short |= input >= INPUT_CUT_SHORT;
}

static void add_span(SelectJobs *select, IdRange ids, JobState state, InputState input) {
    const IdSet *running = &select->selection->live.running, *waiting = &select->selection->live.waiting;

    if (state != JOB_QUEUED || (!idset_overlaps(running, ids) && !idset_overlaps(waiting, ids))) {
        add_matches(select, ids, state, input);
        return;
    }
    for (JobId id = ids.first; id <= ids.last; id++)
        add_matches(select, (IdRange){id, id},
                    idset_contains(running, id)   ? JOB_RUNNING
                    : idset_contains(waiting, id) ? JOB_WAITING
                                                  : state,
                    input);
}

static IdRange range_to_scan(Database *db, const Selection *selection) {
    AUTO_QUERY Query row =
        selection->batch   ? db_query(db, "SELECT first_job, last_job FROM batches WHERE id = ?",
                                      sql_integer(selection->batch))
        : selection->label ? db_query(db, "SELECT min(first_job), max(last_job) FROM batches WHERE label = ?",
                                      sql_text(selection->label))
                           : db_query(db, "SELECT 1, max(id) FROM jobs");
    IdRange range = {1, 0};

    if (query_next(&row)) {
        range.first = row_optional(&row, 1);
        range.first = MAX(range.first, selection->from);
        range.last = row_integer(&row);
    }
    return range;
}

/* Returns the id to go on from. */
static JobId scan(Database *db, SelectJobs *select, IdRange range, int *budget) {
    const Selection *selection = select->selection;
    AUTO_QUERY Query row = db_query(
        db, selection->states & ~STATES_UNFINISHED ? scan_all : scan_unfinished, sql_integer(range.first),
        selection->any_owner ? sql_null() : sql_integer(selection->owner), sql_text(selection->pool),
        sql_text(selection->label), sql_optional(selection->batch, 0), sql_integer(selection->untried));

    while (query_next(&row)) {
        IdRange ids = idrange_overlap(row_span(&row), range);
        JobState state = (JobState)row_integer(&row);
        InputState input = (InputState)row_integer(&row);
        if (ids.first > ids.last)
            break;
        uid_t owner = (uid_t)row_integer(&row);
        if (owner != selection->owner && !select->matches.foreign) {
            select->matches.foreign = ids.first;
            select->matches.foreign_owner = owner;
        }
        if (row_integer(&row))
            add_span(select, ids, state, input);
        if (--*budget <= 0 || ids.last == range.last)
            return ids.last + 1;
    }
    --*budget;
    return range.last + 1;
}

static void select_jobs(Database *db, StoreRequest *request) {
    SelectJobs *select = container_of(request, SelectJobs, request);
    const IdSet *wanted = &select->selection->ids;
    IdRange *left = &select->left;

    if (left->first == 0)
        *left = range_to_scan(db, select->selection);
    for (int budget = ROWS_A_TURN; budget > 0;) {
        const IdRange *next = wanted->size > 0 ? idset_range_from(wanted, left->first) : left;
        if (!next || left->first > left->last)
            return;
        left->first = scan(db, select, (IdRange){MAX(next->first, left->first), next->last}, &budget);
    }
    request->unfinished = true;
}

void store_select_jobs(Store *store, SelectJobs *select, StoreDone done) {
    matches_free(&select->matches);
    select->left = (IdRange){};
    store_read(store, &select->request, (StoreRequest){.apply = select_jobs, .done = done});
}

static void select_latest(Database *db, StoreRequest *request) {
    SelectLatest *select = container_of(request, SelectLatest, request);
    AUTO_QUERY Query row = db_query(db, "SELECT job, size FROM outcomes ORDER BY sequence DESC");

    for (int64_t room = SAMPLE_SIZE; room >= 0 && query_next(&row);) {
        IdRange ids = row_span(&row);
        idset_add_range(select->add_to, (IdRange){MAX(ids.first, ids.last - room + 1), ids.last});
        room -= idrange_size(ids);
        select->left_some_out = room < 0;
    }
}

void store_select_latest(Store *store, SelectLatest *select, StoreDone done) {
    store_read(store, &select->request, (StoreRequest){.apply = select_latest, .done = done});
}

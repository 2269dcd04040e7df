/* Scans the table `outcomes` on the reader thread, in short turns, and applies each pool's rule. */
#include "store/expiry.h"

#include "store/edits.h"

constexpr int ROWS_A_TURN = 2000;
constexpr size_t RANGES_ENOUGH = 100000;

/* An outcome gives one row for each span whose latest outcome it is. */
#define SCAN(condition)                                                                                      \
    "SELECT o.sequence, o.ended, j.id, j.size, j.state, b.payloads, " JOB_POOL " FROM outcomes o"            \
    " LEFT JOIN jobs j ON j.id BETWEEN o.job - o.size + 1 AND o.job AND j.outcome = o.sequence"              \
    " LEFT JOIN batches b ON b.id = j.batch WHERE " condition

static KeepRule *rule_for(const FindExpired *find, const char *pool) {
    KeepRule *rule = find->rules.items;

    while (rule->pool && !streq(rule->pool, pool))
        rule++;
    return rule;
}

static void collect_if_expired(FindExpired *find, Query *row, Usec ended) {
    IdRange ids = row_span(row);
    bool succeeded = row_integer(row) == JOB_SUCCEEDED;
    bool is_result = row_kind(row) == KIND_PAYLOAD && succeeded;
    const char *pool = row_text(row);

    if (!pool)
        return;
    KeepRule *rule = rule_for(find, pool);
    Usec due = rule->only_results && !is_result ? NEVER : usec_after(ended, rule->keep);
    int64_t spared = due <= find->now ? 0 : idrange_size(ids);
    if (succeeded && find->counts) {
        spared = MIN(spared, MAX(rule->keep_max - rule->seen, 0));
        rule->seen += idrange_size(ids);
    }
    if (spared > 0)
        find->next_due = MIN(find->next_due, due);
    ids.last -= spared;

    /* In a backward scan, this range probably ends just before the previous one, so the two can be joined. */
    IdRange *last = ARRAY_LAST(&find->ranges);
    if (ids.first <= ids.last && last && last->first == ids.last + 1)
        last->first = ids.first;
    else if (ids.first <= ids.last)
        ranges_add(&find->ranges, ids);
}

static Usec shortest_keep(const FindExpired *find) {
    Usec shortest = NEVER;

    ARRAY_FOR_EACH(rule, &find->rules)
        shortest = MIN(shortest, rule->keep);
    return shortest;
}

static void find_expired(Database *db, StoreRequest *request) {
    FindExpired *find = container_of(request, FindExpired, request);
    Usec shortest = shortest_keep(find);

    if (!find->sequence_max) {
        find->sequence_max = db_integer(db, "SELECT max(sequence) FROM outcomes");
        find->cursor = find->counts ? find->sequence_max + 1 : find->goes_on ? find->cursor : 0;
    }
    AUTO_QUERY Query row = db_query(db,
                                    find->counts ? SCAN("o.sequence < ? ORDER BY o.sequence DESC")
                                                 : SCAN("o.sequence > ? ORDER BY o.sequence"),
                                    sql_integer(find->cursor));
    for (int rows = 0; query_next(&row); rows++) {
        int64_t sequence = row_integer(&row);
        Usec ended = row_integer(&row);
        find->found_enough = find->ranges.count >= RANGES_ENOUGH;
        if (sequence != find->cursor && (rows >= ROWS_A_TURN || find->found_enough)) {
            request->unfinished = !find->found_enough;
            return;
        }
        /* Outcomes are in order of time, except for those stored while the clock was ahead. So one that
         * ended in the future does not stop the scan. */
        if (!find->counts && usec_after(ended, shortest) > find->now &&
            (ended <= find->now || shortest == NEVER)) {
            find->next_due = MIN(find->next_due, usec_after(ended, shortest));
            return;
        }
        find->cursor = sequence;
        collect_if_expired(find, &row, ended);
    }
}

void store_find_expired(Store *store, FindExpired *find, StoreDone done) {
    find->sequence_max = 0;
    find->next_due = NEVER;
    find->found_enough = false;
    store_read(store, &find->request, (StoreRequest){.apply = find_expired, .done = done});
}

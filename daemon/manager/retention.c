/* Decides when a round is due, and runs it. */
#include "manager/retention.h"

#include "base/clock.h"
#include "store/copy.h"

constexpr Usec GATHER_MIN = SECOND / 2;
constexpr Usec GATHER_MAX = 10 * MINUTE;
constexpr Usec LOOK_AGAIN = 2 * SECOND;
constexpr int64_t REST_FACTOR = 20;
constexpr int64_t KEEP_PARTS = 100;

/* A store that fills and empties all the time would otherwise shrink and grow at every round. */
constexpr Usec SHRINK_INTERVAL = 10 * MINUTE;

/* The jobs of a pool that has left the configuration are all kept, since it may have been removed by
 * mistake. */
static KeepRule rule_of(const Pool *pool) {
    if (!pool || !pool->configured)
        return (KeepRule){.keep = NEVER, .keep_max = UNLIMITED};

    KeepRule rule = {pool->name, pool->limits.keep, .keep_max = pool->limits.keep_max};
    /* A command's output may be the only copy, and a payload that failed is work that is still to be done. */
    if (rule.keep == DERIVED) {
        rule.keep = pool->limits.results_kept;
        rule.only_results = true;
    }
    return rule;
}

/* Returns a time a little after `left` has passed, so that one round deletes many jobs. */
static Usec with_slack(const Retention *retention, Usec left, Usec keep) {
    return usec_after(retention->scheduler->now + MAX(MIN(keep / KEEP_PARTS, GATHER_MAX), GATHER_MIN),
                      MAX(left, 0));
}

static void set_timer(Retention *retention) {
    Usec due = MAX(MIN(retention->due_by_age, retention->due_by_count), retention->rests_until);

    timer_set(&retention->timer, retention->began ? NEVER : due);
}

void retention_review(Retention *retention, Usec delay) {
    Usec due = retention->scheduler->last_id > 0 ? retention->scheduler->now + delay : NEVER;

    retention->rests_until = due == NEVER ? 0 : due;
    retention->due_by_age = due;
    retention->due_by_count = NEVER;
    LIST_FOR_EACH(Pool, pool, &retention->scheduler->pools, in_scheduler)
        if (rule_of(pool).keep_max != UNLIMITED)
            retention->due_by_count = due;
    set_timer(retention);
}

void retention_note_ending(Retention *retention, const Pool *pool, JobState state) {
    KeepRule rule = rule_of(pool);

    retention->due_by_age = MIN(retention->due_by_age, with_slack(retention, rule.keep, rule.keep));
    if (state == JOB_SUCCEEDED && rule.keep_max != UNLIMITED)
        retention->due_by_count = MIN(retention->due_by_count, retention->scheduler->now + GATHER_MIN);
    set_timer(retention);
}

static bool goes_on(Cleaner *cleaner) {
    return !container_of(cleaner, Retention, cleaner)->scheduler->stopping;
}

static void on_cleaned(Cleaner *cleaner) {
    Retention *retention = container_of(cleaner, Retention, cleaner);
    Usec *due = retention->find.counts ? &retention->due_by_count : &retention->due_by_age;
    bool failed =
        cleaner->removal.request.result != STORE_DONE || retention->find.request.result != STORE_DONE;

    retention->began = 0;
    retention->find.goes_on = retention->find.found_enough && !retention->find.counts;
    if (retention->find.goes_on || (retention->find.found_enough && cleaner->removed > 0))
        *due = retention->rests_until = retention->scheduler->now;
    else if (cleaner->kept > 0 || failed)
        *due = MIN(*due, retention->scheduler->now + LOOK_AGAIN);
    if (cleaner->shrink.has_begun)
        retention->shrinks_after = retention->scheduler->now + SHRINK_INTERVAL;
    else if (cleaner->shrink.rule == SHRINK_NEVER)
        retention->due_by_age = MIN(retention->due_by_age, retention->shrinks_after);
    set_timer(retention);
}

static void on_found(StoreRequest *request) {
    Retention *retention = container_of(request, Retention, find.request);
    FindExpired *find = &retention->find;
    Usec now = retention->scheduler->now, shortest = NEVER;

    ARRAY_FOR_EACH(rule, &find->rules)
        shortest = MIN(shortest, rule->keep);
    if (find->next_due != NEVER)
        retention->due_by_age =
            MIN(retention->due_by_age, with_slack(retention, find->next_due - wall_now(), shortest));
    retention->rests_until = now + REST_FACTOR * (now - retention->began);
    ARRAY_FREE(&find->rules);
    cleaner_start(&retention->cleaner, idset_of_ranges(&find->ranges), find->sequence_max,
                  now < retention->shrinks_after ? SHRINK_NEVER : SHRINK_IF_MOSTLY_FREE);
}

static void begin_round(Timer *timer) {
    Retention *retention = container_of(timer, Retention, timer);
    FindExpired *find = &retention->find;

    /* An old backup may have been opened for the very jobs that have expired since. */
    if (retention->scheduler->stopping || store_copy_kind(retention->cleaner.context->store) != COPY_NONE)
        return;
    LIST_FOR_EACH(Pool, pool, &retention->scheduler->pools, in_scheduler)
        if (pool->configured)
            ARRAY_ADD(&find->rules, rule_of(pool));
    ARRAY_ADD(&find->rules, rule_of(nullptr));
    find->now = wall_now();
    find->counts = retention->due_by_count <= retention->scheduler->now;
    retention->due_by_age = NEVER;
    if (find->counts)
        retention->due_by_count = NEVER;
    retention->began = retention->scheduler->now;
    store_find_expired(retention->cleaner.context->store, find, on_found);
}

int retention_init(Retention *retention, sd_event *event, const Scheduler *scheduler,
                   const CleanerContext *context) {
    *retention = (Retention){scheduler, .cleaner = {context, goes_on, on_cleaned}};
    return timer_init(&retention->timer, event, begin_round);
}

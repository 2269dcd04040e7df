#include "methods/waiting.h"

#include <inttypes.h>

#include "base/text.h"
#include "manager/handlers.h"

json_t *describe_start_failure(const Pool *pool, bool with_last_words) {
    const HandlerPool *handlers = pool->handlers;
    AUTO_BUFFER Buffer printable = {0};

    if (!pool->limits.has_handler || !pool->failing || !handlers->failure)
        return NULL;
    buffer_printf(&printable, "pool %s: %s", pool->name,
                  pool_ready_workers(pool) > 0 ? "its handlers go on, but the last new one did not start: "
                                               : "");
    add_escaped(&printable, handlers->failure);
    if (with_last_words && handlers->last_words) {
        buffer_add_text(&printable, "; its last words: ");
        add_escaped(&printable, handlers->last_words);
    }
    return json_string(printable.data);
}

json_t *describe_standstill(const Scheduler *scheduler, const Pool *pool) {
    const char *name = pool->name;

    if (!pool->configured)
        return json_sprintf(
            "pool %s has left the configuration; put it back, or end its jobs with `wpctl cancel --all -p %s`",
            name, name);
    if (scheduler->stopping)
        return json_string("the daemon is stopping; nothing starts until it is back");
    if (scheduler->disk_is_full)
        return json_string("the disk is full; nothing starts until there is room");
    if (pool->paused)
        return json_sprintf("pool %s is paused; nothing starts until `wpctl resume -p %s`", name, name);
    if (pool_bounds(pool).max == 0)
        return json_sprintf("pool %s has no workers; nothing starts until `wpctl add -p %s`", name, name);
    return NULL;
}

static json_t *why_it_is_queued(const Scheduler *scheduler, const Job *job) {
    const Pool *pool = job_pool(job);
    const Resource *taken = lane_lacks(scheduler, job->lane, SUPPLY_FREE);
    const Resource *claimed = lane_lacks(scheduler, job->lane, SUPPLY_UNCLAIMED);
    json_t *standstill = describe_standstill(scheduler, pool);

    if (standstill)
        return standstill;
    if (!lane_suits_pool(job->lane))
        return json_sprintf("pool %s has changed its kind since; restore that, or cancel the job",
                            pool->name);
    if (pool->handlers && pool->failing && pool->handlers->failure && pool_ready_workers(pool) == 0)
        return json_sprintf("the handler of pool %s does not start; see `wpctl status`", pool->name);
    if (job->state == JOB_RUNNING)
        return json_sprintf("%s is starting for it", job->attempt->worker->name);
    if (taken)
        return json_sprintf("it needs %" PRId64 " of %s, and %" PRId64 " of its %" PRId64 " slots are free",
                            lane_need(job->lane, taken), taken->name, MAX(taken->size - taken->taken, 0),
                            taken->size);
    if (pool_places_taken(pool) >= pool_bounds(pool).max)
        return json_sprintf("every worker of pool %s is busy", pool->name);
    if (claimed)
        return json_sprintf("a job ahead of it is waiting for %s", claimed->name);
    return json_sprintf("pool %s cannot start another worker now", pool->name);
}

json_t *describe_wait(const Scheduler *scheduler, const Job *job, const JobRecord *record) {
    if (job_shown_state(job) != JOB_WAITING)
        return why_it_is_queued(scheduler, job);

    const Hold *hold = job->hold;
    const PastAttempt *last = LIST_LAST(&record->history, PastAttempt, node);
    ShortText left = format_duration(MAX(hold->due - scheduler->now, 0));
    if (hold->edges.size > 1)
        return json_sprintf("it waits for job %" PRId64 " and %zu more", hold_first_awaited(hold),
                            hold->edges.size - 1);
    if (hold->edges.size > 0)
        return json_sprintf("it waits for job %" PRId64, hold_first_awaited(hold));
    if (last && hold->due > scheduler->now)
        return json_sprintf("it is tried again in %s, after attempt %d %s", left.text, last->number,
                            last->outcome.state == JOB_FAILED ? "failed" : "did not finish");
    return json_sprintf("it is due in %s", left.text);
}

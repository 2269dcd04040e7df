/* Words each reason why a job cannot start, and names the command that helps if there is one. */
#include "methods/why_not_started.h"

#include <inttypes.h>

#include "base/text.h"
#include "methods/handlers.h"

json_t *describe_standstill(const Scheduler *scheduler, const Pool *pool) {
    const char *name = pool->name;

    switch (pool_block(scheduler, pool)) {
    case BLOCK_POOL_REMOVED:
        return json_sprintf(
            "pool %s has left the configuration; put it back, or end its jobs with `wpctl cancel --all -p %s`",
            name, name);
    case BLOCK_STOPPING:
        return json_sprintf("the daemon is %s; nothing starts until it is back",
                            scheduler->leaves_commands ? "restarting" : "stopping");
    case BLOCK_DISK_FULL:
        return json_string("the disk is full; nothing starts until there is room");
    case BLOCK_PAUSED:
        return json_sprintf("pool %s is paused; nothing starts until `wpctl resume -p %s`", name, name);
    case BLOCK_NO_WORKERS:
        return json_sprintf("pool %s has no workers; nothing starts until `wpctl add -p %s`", name, name);
    default:
        return nullptr;
    }
}

static json_t *describe_rate(const Scheduler *scheduler, const Pool *pool, Usec until) {
    Rate rate = pool->limits.rate;
    ShortText left = format_duration(until ? until - scheduler->now : rate.period);

    if (rate.count == 0 || until == pool->rate_window.throttled_until)
        return json_sprintf("a handler has asked pool %s to throttle, so nothing starts for %s", pool->name,
                            left.text);
    return json_sprintf("pool %s has reached its rate of %" PRId64 " in %s, so nothing starts for %s",
                        pool->name, rate.count, format_duration(rate.period).text, left.text);
}

/* Returns NULL unless the job's group holds it up. */
static json_t *describe_group(const Scheduler *scheduler, const Job *job) {
    const Group *group = job->location == IN_QUEUE ? job_group(job) : nullptr;
    const Job *obstacle = group ? scheduler_find_job(scheduler, group_held_up_by(group)) : nullptr;
    AUTO_FREE char *name = obstacle ? quoted(group->name) : nullptr;

    if (!obstacle)
        return nullptr;
    if (obstacle->location == ON_WORKER)
        return json_sprintf("its group %s is at the group_limit of %" PRId64 ", with job %" PRId64 " running",
                            name, job_pool(job)->limits.group_limit, obstacle->id);
    if (obstacle->gate->terms.is_paused)
        return json_sprintf("its group %s runs in order, and job %" PRId64 " is paused", name, obstacle->id);
    if (obstacle->gate->edges.size > 0 || obstacle->gate->terms.due <= scheduler->now ||
        obstacle->gate->terms.due == NEVER)
        return json_sprintf("its group %s runs in order, and job %" PRId64 " is still waiting", name,
                            obstacle->id);
    return json_sprintf("its group %s runs in order, and job %" PRId64 " is due in %s", name, obstacle->id,
                        format_duration(obstacle->gate->terms.due - scheduler->now).text);
}

static json_t *describe_block(const Scheduler *scheduler, const Subqueue *subqueue, Block block) {
    const char *pool = subqueue->user_queue->pool->name;

    switch (block.reason) {
    case BLOCK_WRONG_KIND:
        return json_sprintf(
            "pool %s has gained or lost a handler since the job was submitted; undo that, or cancel the job",
            pool);
    case BLOCK_ISOLATED:
        return json_string(
            "payloads that may have caused a crash run one at a time, and it waits for one of them");
    case BLOCK_RESOURCE_TAKEN:
        return json_sprintf("it needs %" PRId64 " of %s, and %" PRId64 " of its %" PRId64 " slots are free",
                            subqueue_need(subqueue, block.resource), block.resource->name,
                            resource_supply(block.resource, SUPPLY_FREE), block.resource->size);
    case BLOCK_RATE:
        return describe_rate(scheduler, subqueue->user_queue->pool, block.until);
    case BLOCK_HANDLERS_FULL:
        return json_sprintf("no handler of pool %s has room for it yet", pool);
    case BLOCK_POOL_BUSY:
        return json_sprintf("every worker of pool %s is busy", pool);
    case BLOCK_RESOURCE_CLAIMED:
        return json_sprintf("a job ahead of it is waiting for %s", block.resource->name);
    case BLOCK_YIELDING:
        return json_sprintf("pool %s starts no handler while another pool waits for its resources", pool);
    case BLOCK_TOTAL_WORKERS:
        return json_sprintf("pool %s cannot start another worker now, because of max_total_workers", pool);
    default:
        if (block.until)
            return json_sprintf("pool %s could not start a worker, and tries again in %s", pool,
                                format_duration(block.until - scheduler->now).text);
        return json_sprintf("pool %s cannot start another worker now", pool);
    }
}

static json_t *why_it_is_queued(const Scheduler *scheduler, const Job *job) {
    const Pool *pool = job_pool(job);
    Block block = subqueue_block(scheduler, job->subqueue, nullptr);
    json_t *standstill = describe_standstill(scheduler, pool);

    if (standstill)
        return standstill;
    if (block.reason != BLOCK_WRONG_KIND && handler_fails_to_start(pool) && pool_ready_workers(pool) == 0)
        return json_sprintf("the handler of pool %s does not start; see `wpctl status`", pool->name);
    if (job->location == ON_WORKER)
        return json_sprintf("%s is starting for it", job->attempt->worker->name);

    if (map_limit_is_reached(job_map_limit(job)))
        return json_sprintf("its map is at its limit of %" PRId64 " running job%s (-j)",
                            job_map_limit(job)->max, plural(job_map_limit(job)->max));

    json_t *group = describe_group(scheduler, job);
    return group ? group : describe_block(scheduler, job->subqueue, block);
}

static json_t *describe_label(const LabelEdge *edge) {
    AUTO_FREE char *label = quoted(edge->dependency.label);

    return json_sprintf("it waits for the jobs with the label %s%s", label,
                        edge->state.open_batches.size > 0 ? ", and a map is still adding to them" : "");
}

json_t *describe_wait(const Scheduler *scheduler, const Job *job, const JobRecord *record) {
    if (job_visible_state(job) != JOB_WAITING)
        return why_it_is_queued(scheduler, job);

    const Gate *gate = job->gate;
    const PastAttempt *last = LIST_LAST(&record->history, PastAttempt, node);
    ShortText left = format_duration(MAX(gate->terms.due - scheduler->now, 0));
    if (gate->terms.is_paused)
        return json_string("it is paused, and does not start until `wpctl resume` names it");
    if (gate->label_edges.size > 0)
        return describe_label(LIST_FIRST(&gate->label_edges, LabelEdge, in_gate));
    if (gate->edges.size > 1)
        return json_sprintf("it waits for job %" PRId64 " and %zu more", gate_first_awaited(gate),
                            gate->edges.size - 1);
    if (gate->edges.size > 0)
        return json_sprintf("it waits for job %" PRId64, gate_first_awaited(gate));
    if (record->batch->mode == BATCH_ATTACHED && gate->terms.due <= scheduler->now)
        return json_string("it waits for its caller to reconnect");
    if (last && gate->terms.due > scheduler->now)
        return json_sprintf("it is tried again in %s, after attempt %d %s", left.text, last->number,
                            last->outcome.state == JOB_FAILED ? "failed" : "did not finish");
    if (gate->terms.is_backoff)
        return json_sprintf("it is tried again in %s", left.text);
    return json_sprintf("it is due in %s", left.text);
}

json_t *describe_shorter_timeout(const Pool *pool, Usec timeout) {
    return timeout == NEVER || timeout <= pool->limits.job_timeout
               ? nullptr
               : json_sprintf("a timeout can only shorten the pool's, so the job has %s",
                              format_duration(pool->limits.job_timeout).text);
}

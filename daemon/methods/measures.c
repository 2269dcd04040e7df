/* Describes a pool's rates and percentiles in JSON, and words the advice of core/sizing.c. */
#include "methods/measures.h"

#include <inttypes.h>

#include "methods/describe.h"
#include "methods/methods.h"

static json_t *known_seconds(Usec duration) {
    return duration < 0 ? json_null() : seconds_to_json(duration);
}

static json_t *rounded(double value) {
    return json_real((double)(int64_t)(value * 1000 + 0.5) / 1000);
}

static json_t *describe_durations(const Durations *durations) {
    json_t *object = json_object();

    put(object, "p50", known_seconds(durations_percentile(durations, 50)));
    put(object, "p95", known_seconds(durations_percentile(durations, 95)));
    put(object, "p99", known_seconds(durations_percentile(durations, 99)));
    put(object, "count", json_integer(durations->count));
    put(object, "sum", rounded(durations->seconds));
    return object;
}

/* More workers than there are slots for would only wait. */
static int64_t useful_size(const Scheduler *scheduler, const Pool *pool) {
    int64_t size = scheduler->max_total_workers - (scheduler->worker_count - pool->size);

    LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
        LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue)
            LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler) {
                int64_t need = MAX(needs_of(&subqueue->needs, resource), pool_need(pool, resource));
                size = need > 0 ? MIN(size, resource->size / need) : size;
            }
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
        size = pool_need(pool, resource) > 0 ? MIN(size, resource->size / pool_need(pool, resource)) : size;
    return size;
}

static void put_advice(json_t *object, const Scheduler *scheduler, const Pool *pool) {
    int64_t size = pool_bounds(pool).max;
    Advice advice =
        sizing_advise(&pool->sizing, size, MAX(useful_size(scheduler, pool), size), scheduler->now);
    const char *also = advice.size < pool->limits.min_workers ? ", and min_workers no higher" : "";

    /* The advice was measured under a backlog, so it is given only while jobs are queued. */
    if (advice.size == 0 || pool->queue.size == 0)
        return;
    put(object, "advised_max_workers", json_integer(advice.size));
    if (advice.size > size)
        put(object, "advice",
            json_sprintf(
                "too small: CPUs are idle, and its jobs use %.0f%% of one each; set max_workers = %" PRId64,
                100 * advice.cpu_share, advice.size));
    else
        put(object, "advice",
            json_sprintf("too large: its jobs mostly wait for a CPU; set max_workers = %" PRId64 "%s",
                         advice.size, also));
}

void put_measures(json_t *object, const Scheduler *scheduler, Pool *pool) {
    Meter *meter = &pool->meter;
    Usec oldest = queue_oldest(&pool->queue);
    bool drains = pool->queue.size > 0 && !pool_stands_still(scheduler, pool);

    meter_advance(meter, scheduler->now, meter->running, meter->max_workers);
    put(object, "peak_workers", json_integer(meter->peak_workers));
    put(object, "utilisation", rounded(meter_utilisation(meter)));
    put(object, "busy_seconds", rounded(meter->busy_seconds));
    put(object, "throughput", rounded(meter_throughput(meter)));
    put(object, "oldest_seconds", known_seconds(oldest == NEVER ? -1 : MAX(scheduler->now - oldest, 0)));
    put(object, "time_left_seconds", known_seconds(drains ? meter_time_left(meter, pool->queue.size) : -1));
    put(object, "wait_seconds", describe_durations(&meter->waits));
    put(object, "run_seconds", describe_durations(&meter->runs));
    put_advice(object, scheduler, pool);
}

/* Checks each resource and pool after the whole file has been read, and fills in derived defaults. */
#include "config/check.h"

#include <ctype.h>
#include <inttypes.h>
#include <sched.h>

#include "base/text.h"
#include "config/handler.h"
#include "config/host.h"

constexpr int NAMED_SLOTS_MAX = 1024;
constexpr int64_t AUTO_MAX_WORKERS = 256;
constexpr int64_t HOOK_WORKERS = 16;
constexpr Usec HOOK_TIMEOUT = 10 * MINUTE;

static Place place_of(const config_t *file, const char *section, const char *name, ConfigError *error) {
    const config_setting_t *all = config_setting_get_member(config_root_setting(file), section);

    return (Place){all ? config_setting_get_member(all, name) : nullptr, error};
}

int place_line(Place place, const char *setting) {
    return place.group ? line_of(config_setting_get_member(place.group, setting)) : 0;
}

static int64_t available_cpus() {
    cpu_set_t cpus[16];

    return sched_getaffinity(0, sizeof cpus, cpus) == 0 ? CPU_COUNT_S(sizeof cpus, cpus) : 1;
}

static bool check_order(Place place, const char *lesser, int64_t low, const char *greater, int64_t high) {
    return low <= high ||
           config_fail(place.error, place_line(place, lesser),
                       "%s (%" PRId64 ") is more than %s (%" PRId64 "); lower one or raise the other", lesser,
                       low, greater, high);
}

static bool check_auto_bounds(Place place, PoolLimits *limits, int64_t total) {
    if (limits->auto_max_workers == UNLIMITED)
        limits->auto_max_workers = MAX(AUTO_MAX_WORKERS, limits->min_workers);
    limits->auto_max_workers = MIN(limits->auto_max_workers, total);
    return check_order(place, "min_workers", limits->min_workers, "auto_max_workers",
                       limits->auto_max_workers);
}

static bool check_bounds(Place place, PoolLimits *limits, int64_t total, int64_t *reserved) {
    *reserved += limits->min_workers;
    if (*reserved > total)
        return config_fail(place.error, place_line(place, "min_workers"),
                           "the pools' min_workers add up to more than max_total_workers (%" PRId64
                           "); lower them or raise that",
                           total);
    if (limits->max_workers == WORKERS_AUTO)
        return check_auto_bounds(place, limits, total);
    if (limits->auto_max_workers != UNLIMITED)
        return config_fail(
            place.error, place_line(place, "auto_max_workers"),
            "auto_max_workers is for a pool that finds its own size; remove it, or set max_workers = \"auto\"");
    if (limits->max_workers == DERIVED)
        limits->max_workers = MAX(MIN(available_cpus(), total), limits->min_workers);
    return check_order(place, "min_workers", limits->min_workers, "max_workers", limits->max_workers) &&
           check_order(place, "max_workers", limits->max_workers, "max_total_workers", total);
}

/* Its jobs skip every other pool's queue, so by default they cannot run for long. */
static bool complete_hook_pool(Place place, PoolSettings *pool, int64_t total) {
    PoolLimits *limits = &pool->limits;

    if (!streq(pool->name, HOOK_POOL))
        return true;
    if (limits->max_workers == DERIVED)
        limits->max_workers = MAX(MIN(HOOK_WORKERS, total), limits->min_workers);
    if (limits->job_timeout == DERIVED)
        limits->job_timeout = HOOK_TIMEOUT;
    return words_are_empty(&pool->handler.words) ||
           config_fail(place.error, place_line(place, "handler"),
                       "pool " HOOK_POOL
                       " runs the scripts of --on-end, so give the handler's pool another name");
}

static const char *limit_that_a_caller_escapes(const PoolSettings *pool) {
    const PoolLimits *limits = &pool->limits;
    const struct {
        const char *name;
        int64_t value;
    } all[] = {
        {"job_timeout", limits->job_timeout}, {"stall_timeout", limits->stall_timeout},
        {"log_max", limits->log_max},         {"memory_max", limits->job.memory_max},
        {"cpu_max", limits->job.cpu_max},     {"tasks_max", limits->job.tasks_max},
        {"nice", limits->job.nice},           {"group_limit", limits->group_limit},
    };

    if (limits->retries > 0 || limits->rate.count > 0)
        return limits->retries > 0 ? "retries" : "rate";
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].value != UNLIMITED)
            return all[i].name;
    return !words_are_empty(&pool->need) ? "need" : nullptr;
}

static bool check_queue(Place place, const PoolSettings *pool) {
    const PoolLimits *limits = &pool->limits;
    const char *escaped = limit_that_a_caller_escapes(pool);

    if (limits->queue != QUEUE_BOUNDED && place_line(place, "queue_size"))
        return config_fail(place.error, place_line(place, "queue_size"),
                           "only a bounded queue has a queue_size; remove it, or set queue = \"bounded\"");
    if (limits->queue_size == 0)
        return config_fail(place.error, place_line(place, "queue_size"),
                           "queue_size cannot be 0; for no queue write queue = \"handoff\", and for no limit "
                           "queue = \"unbounded\"");
    if (limits->queue == QUEUE_UNBOUNDED && limits->on_full != FULL_REJECT)
        return config_fail(place.error, place_line(place, "on_full"),
                           "an unbounded queue is never full; remove on_full, or set queue = \"bounded\"");
    if (limits->queue == QUEUE_HANDOFF && limits->on_full == FULL_DROP_OLDEST)
        return config_fail(
            place.error, place_line(place, "on_full"),
            "a handoff queue holds no job for drop_oldest to drop; use \"reject\" or \"block\"");
    if (limits->prefetch > 1 && (limits->concurrency > 1 || limits->rate.count > 0))
        return config_fail(place.error, place_line(place, "prefetch"),
                           "a pool with %s prefetches nothing; remove prefetch",
                           limits->concurrency > 1 ? "concurrency" : "a rate");
    if (limits->on_full == FULL_CALLER_RUNS && escaped)
        return config_fail(
            place.error, place_line(place, "on_full"),
            "a job that its caller runs would escape %s; remove that, or use on_full = \"block\"", escaped);
    return true;
}

static bool refuse_resource(Place place, const Settings *settings, const char *name) {
    Suggestion suggestion = {.typed = name};

    for (size_t i = 0; i < settings->resource_count; i++)
        suggestion_offer(&suggestion, settings->resources[i].name);
    if (suggestion.best)
        return config_fail(place.error, place_line(place, "need"),
                           "there is no resource %.64s; did you mean %s?", name, suggestion.best);
    return config_fail(place.error, place_line(place, "need"),
                       "there is no resource %.64s; add resources = { %.64s = { slots = 1; }; };", name,
                       name);
}

static bool check_needs(Place place, const Settings *settings, const PoolSettings *pool) {
    AUTO_FREE int64_t *totals = xcalloc(settings->resource_count + 1, sizeof *totals);

    FOR_EACH_WORD(word, &pool->need) {
        int64_t count = 0;
        AUTO_FREE char *name = need_parse(word, &count);
        if (!name)
            return config_fail(place.error, place_line(place, "need"),
                               "a need is \"NAME\" or \"NAME=N\", not \"%.64s\"", word);
        const ResourceSettings *resource = settings_find_resource(settings, name);
        if (!resource)
            return refuse_resource(place, settings, name);
        if ((totals[resource - settings->resources] += count) > resource->slots.count)
            return config_fail(place.error, place_line(place, "need"),
                               "this needs more of %s than its %" PRId64 " slot%s", name,
                               resource->slots.count, plural(resource->slots.count));
    }
    return true;
}

static bool check_slots(Place place, const ResourceSettings *resource) {
    const Words *names = &resource->slots.names;

    if (resource->slots.count == 0)
        return config_fail(place.error, line_of(place.group),
                           "resource %s needs slots: a number, or a list of names", resource->name);
    if (resource->slots.count > NAMED_SLOTS_MAX && (!words_are_empty(names) || resource->env))
        return config_fail(place.error, place_line(place, "slots"),
                           "with names or env there can be at most %d slots", NAMED_SLOTS_MAX);
    FOR_EACH_WORD(name, names) {
        if (!*name || strchr(name, ',') || !is_text(name, strlen(name)))
            return config_fail(
                place.error, place_line(place, "slots"),
                "each slot is a name of its own, without a comma, as in [\"0\", \"1\"]; not \"%.64s\"", name);
        FOR_EACH_WORD(other, names)
            if (other < name && streq(other, name))
                return config_fail(place.error, place_line(place, "slots"),
                                   "slot \"%.64s\" is listed twice, so two jobs would get it at once", name);
    }
    return true;
}

static bool check_variable(Place place, const Settings *settings, const ResourceSettings *resource) {
    const char *variable = resource->env;

    if (!variable)
        return true;
    bool valid = *variable && !isdigit((unsigned char)*variable) && !starts_with(variable, "WPD_");
    for (const char *at = variable; *at; at++)
        valid = valid && (isalnum((unsigned char)*at) || *at == '_');
    if (!valid)
        return config_fail(
            place.error, place_line(place, "env"),
            "env takes a variable's name, of letters, digits and _, that does not begin with WPD_");
    for (const ResourceSettings *other = settings->resources; other < resource; other++)
        if (other->env && streq(other->env, variable))
            return config_fail(place.error, place_line(place, "env"),
                               "resource %s already sets %s; list all slots there", other->name, variable);
    return true;
}

bool settings_complete_and_check(const config_t *file, const Host *host, Settings *settings,
                                 ConfigError *error) {
    int64_t reserved = 0;

    for (size_t i = 0; i < settings->resource_count; i++) {
        const ResourceSettings *resource = &settings->resources[i];
        Place place = place_of(file, "resources", resource->name, error);
        if (!check_slots(place, resource) || !check_variable(place, settings, resource))
            return false;
    }
    for (size_t i = 0; i < settings->pool_count; i++) {
        PoolSettings *pool = &settings->pools[i];
        Place place = place_of(file, "pools", pool->name, error);
        if (!complete_hook_pool(place, pool, settings->max_total_workers) ||
            !handler_complete_and_check(place, host, pool) ||
            !check_bounds(place, &pool->limits, settings->max_total_workers, &reserved) ||
            !check_queue(place, pool) || !check_needs(place, settings, pool) ||
            !handler_check_slots(place, settings, pool) || !host_resolve_pool(place, host, pool))
            return false;
    }
    return host_resolve_top(file, settings, error);
}

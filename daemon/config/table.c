/* The tables of settings: those at the top of the file, those of a pool, and those of a resource. */
#include "config/table.h"

#define TOP(field) .name = #field, .offset = offsetof(Settings, field)
#define POOL(field) .name = #field, .offset = offsetof(PoolSettings, field)
#define LIMIT(field) .name = #field, .offset = offsetof(PoolSettings, limits.field)
#define JOB(field)                                                                                           \
    .name = #field, .offset = offsetof(PoolSettings, limits.job.field), .initial = UNLIMITED,                \
    .restarts_handler = true
#define HANDLER(field)                                                                                       \
    .offset = offsetof(PoolSettings, handler.field), .for_handlers = true, .restarts_handler = true
#define RESOURCE(field) .name = #field, .offset = offsetof(ResourceSettings, field)

constexpr int WORKERS_MAX = 100000;

static const char *const queue_kinds[] = {
    [QUEUE_BOUNDED] = "bounded", [QUEUE_UNBOUNDED] = "unbounded", [QUEUE_HANDOFF] = "handoff", nullptr};
static const char *const full_policies[] = {[FULL_REJECT] = "reject",
                                            [FULL_BLOCK] = "block",
                                            [FULL_CALLER_RUNS] = "caller_runs",
                                            [FULL_DROP_OLDEST] = "drop_oldest",
                                            nullptr};

const Setting top_settings[] = {
    {TOP(max_total_workers), .type = SETTING_COUNT, .min = 1, .max = WORKERS_MAX, .initial = 1024},
    {TOP(stop_timeout), .type = SETTING_DURATION, .initial = 60 * SECOND},
    {TOP(admin_group), .type = SETTING_TEXT},
    {TOP(user_storage_max), .type = SETTING_SIZE, .initial = DERIVED},
    {TOP(resources), .type = SETTING_SECTION, .section = &resource_section},
    {TOP(pools), .type = SETTING_SECTION, .section = &pool_section},
    {0},
};

static const Setting pool_settings[] = {
    {LIMIT(min_workers), .type = SETTING_COUNT, .max = WORKERS_MAX},
    {LIMIT(max_workers), .type = SETTING_AUTO, .max = WORKERS_MAX, .initial = DERIVED,
     .automatic = WORKERS_AUTO},
    {LIMIT(auto_max_workers), .type = SETTING_COUNT, .min = 1, .max = WORKERS_MAX, .initial = UNLIMITED},
    {LIMIT(queue), .type = SETTING_CHOICE, .choices = queue_kinds},
    {LIMIT(queue_size), .type = SETTING_COUNT, .max = INT32_MAX, .initial = 1000000},
    {LIMIT(on_full), .type = SETTING_CHOICE, .choices = full_policies},
    {LIMIT(idle_timeout), .type = SETTING_DURATION, .initial = 60 * SECOND},
    {LIMIT(kill_timeout), .type = SETTING_DURATION, .initial = DEFAULT_KILL_TIMEOUT},
    {LIMIT(job_timeout), .type = SETTING_DURATION, .min = MSEC, .initial = DERIVED},
    {LIMIT(stall_timeout), .type = SETTING_DURATION, .min = MSEC, .initial = NEVER},
    {LIMIT(log_max), .type = SETTING_SIZE, .initial = UNLIMITED},
    {LIMIT(retries), .type = SETTING_COUNT, .max = RETRIES_MAX},
    {LIMIT(retry_delay), .type = SETTING_DURATION, .initial = SECOND},
    {LIMIT(keep), .type = SETTING_DURATION, .initial = DERIVED},
    {LIMIT(keep_max), .type = SETTING_COUNT, .max = INT32_MAX, .initial = UNLIMITED},
    {LIMIT(rate), .type = SETTING_RATE, .min = 1, .max = 1000000},
    {LIMIT(group_limit), .type = SETTING_COUNT, .min = 1, .max = INT32_MAX, .initial = UNLIMITED},
    {JOB(memory_max), .type = SETTING_SIZE, .min = MIB},
    {JOB(cpu_max), .type = SETTING_PERCENT, .min = 1, .max = 1000000},
    {JOB(tasks_max), .type = SETTING_COUNT, .min = 1, .max = 4000000},
    {JOB(nice), .type = SETTING_COUNT, .min = -20, .max = 19},
    {POOL(need), .type = SETTING_WORDS, .restarts_handler = true},
    {POOL(allow), .type = SETTING_WORDS},
    {"handler", SETTING_WORDS, HANDLER(words)},
    {"user", SETTING_TEXT, HANDLER(user)},
    {"directory", SETTING_TEXT, HANDLER(directory)},
    {"environment", SETTING_WORDS, HANDLER(environment), .secret = true},
    {LIMIT(max_jobs), .type = SETTING_COUNT, .min = 1, .max = INT32_MAX, .initial = UNLIMITED,
     .for_handlers = true},
    {LIMIT(concurrency), .type = SETTING_COUNT, .min = 1, .max = 10000, .initial = 1, .for_handlers = true,
     .restarts_handler = true},
    {LIMIT(prefetch), .type = SETTING_AUTO, .min = 1, .max = 10000, .for_handlers = true},
    {LIMIT(start_timeout), .type = SETTING_DURATION, .min = MSEC, .initial = 10 * MINUTE,
     .for_handlers = true},
    {0},
};

static const Setting resource_settings[] = {
    {RESOURCE(slots), .type = SETTING_SLOTS, .min = 1, .max = INT32_MAX},
    {RESOURCE(env), .type = SETTING_TEXT},
    {0},
};

static Entry *add_pool(Settings *settings) {
    settings->pools = xreallocarray(settings->pools, settings->pool_count + 1, sizeof(PoolSettings));
    return memset(&settings->pools[settings->pool_count++], 0, sizeof(PoolSettings));
}

static const Entry *pool_at(const Settings *settings, size_t index) {
    return index < settings->pool_count ? (const Entry *)&settings->pools[index] : nullptr;
}

static Entry *add_resource(Settings *settings) {
    settings->resources =
        xreallocarray(settings->resources, settings->resource_count + 1, sizeof(ResourceSettings));
    return memset(&settings->resources[settings->resource_count++], 0, sizeof(ResourceSettings));
}

static const Entry *resource_at(const Settings *settings, size_t index) {
    return index < settings->resource_count ? (const Entry *)&settings->resources[index] : nullptr;
}

const Section pool_section = {"pool", "default", pool_settings, 1000, add_pool, pool_at};
const Section resource_section = {"resource", "gpu", resource_settings, 100, add_resource, resource_at};

const Setting *setting_find(const Setting *table, const char *name) {
    for (const Setting *setting = table; setting->name; setting++)
        if (streq(setting->name, name))
            return setting;
    return nullptr;
}

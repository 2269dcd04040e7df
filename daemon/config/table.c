#include "config/table.h"

#define TOP(field) .name = #field, .offset = offsetof(Settings, field)
#define POOL(field) .name = #field, .offset = offsetof(PoolSettings, field)

enum {
    WORKERS_MAX = 100000
};

const Setting top_settings[] = {
    {TOP(max_total_workers), .type = SETTING_COUNT, .min = 1, .max = WORKERS_MAX, .initial = 1024},
    {TOP(stop_timeout), .type = SETTING_DURATION, .max = NEVER, .initial = 60 * SECOND},
    {TOP(pools), .type = SETTING_POOLS},
    {0},
};

const Setting pool_settings[] = {
    {POOL(min_workers), .type = SETTING_COUNT, .max = WORKERS_MAX},
    {POOL(max_workers), .type = SETTING_COUNT, .max = WORKERS_MAX, .initial = DERIVED},
    {POOL(kill_timeout), .type = SETTING_DURATION, .max = NEVER, .initial = 10 * SECOND},
    {POOL(queue_size), .type = SETTING_COUNT, .min = 1, .max = INT32_MAX, .initial = 1000000},
    {0},
};

const Setting *setting_find(const Setting *table, const char *name) {
    for (const Setting *setting = table; setting->name; setting++)
        if (streq(setting->name, name))
            return setting;
    return NULL;
}

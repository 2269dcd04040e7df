/* What wpd.conf says, with the defaults filled in. */
#pragma once

#include "base/units.h"

#define DEFAULT_POOL "default"

typedef struct PoolSettings {
    char *name;
    int64_t min_workers, max_workers;
    int64_t queue_size;
    Usec kill_timeout;
} PoolSettings;

typedef struct Settings {
    int64_t max_total_workers;
    Usec stop_timeout;
    PoolSettings *pools;
    size_t pool_count;
} Settings;

const PoolSettings *settings_find_pool(const Settings *settings, const char *name);
void settings_free(Settings *settings);

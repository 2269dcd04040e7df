#include "core/settings.h"

const PoolSettings *settings_find_pool(const Settings *settings, const char *name) {
    for (size_t i = 0; i < settings->pool_count; i++)
        if (streq(settings->pools[i].name, name))
            return &settings->pools[i];
    return NULL;
}

void settings_free(Settings *settings) {
    for (size_t i = 0; i < settings->pool_count; i++)
        free(settings->pools[i].name);
    free(settings->pools);
    *settings = (Settings){0};
}

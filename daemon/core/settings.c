#include "core/settings.h"

const PoolSettings *settings_find_pool(const Settings *settings, const char *name) {
    for (size_t i = 0; i < settings->pool_count; i++)
        if (streq(settings->pools[i].name, name))
            return &settings->pools[i];
    return NULL;
}

const ResourceSettings *settings_find_resource(const Settings *settings, const char *name) {
    for (size_t i = 0; i < settings->resource_count; i++)
        if (streq(settings->resources[i].name, name))
            return &settings->resources[i];
    return NULL;
}

void settings_free(Settings *settings) {
    for (size_t i = 0; i < settings->pool_count; i++) {
        free(settings->pools[i].name);
        buffer_free(&settings->pools[i].need);
    }
    for (size_t i = 0; i < settings->resource_count; i++) {
        free(settings->resources[i].name);
        free(settings->resources[i].env);
        buffer_free(&settings->resources[i].slots.names);
    }
    free(settings->pools);
    free(settings->resources);
    *settings = (Settings){0};
}

char *need_parse(const char *word, int64_t *count) {
    size_t length = strcspn(word, "=");

    *count = 1;
    if (length == 0 || (word[length] && parse_integer(word + length + 1, 1, INT32_MAX, count) < 0))
        return NULL;
    return xasprintf("%.*s", (int)length, word);
}

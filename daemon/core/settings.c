/* Looks up and frees settings, parses needs, and checks who may use a pool. config/ reads the file. */
#include "core/settings.h"

const PoolSettings *settings_find_pool(const Settings *settings, const char *name) {
    for (size_t i = 0; i < settings->pool_count; i++)
        if (streq(settings->pools[i].name, name))
            return &settings->pools[i];
    return nullptr;
}

const ResourceSettings *settings_find_resource(const Settings *settings, const char *name) {
    for (size_t i = 0; i < settings->resource_count; i++)
        if (streq(settings->resources[i].name, name))
            return &settings->resources[i];
    return nullptr;
}

static void handler_settings_free(HandlerSettings *handler) {
    words_free(&handler->words);
    words_free(&handler->environment);
    free(handler->user);
    free(handler->directory);
    account_free(&handler->account);
}

void settings_free(Settings *settings) {
    for (size_t i = 0; i < settings->pool_count; i++) {
        free(settings->pools[i].name);
        words_free(&settings->pools[i].need);
        words_free(&settings->pools[i].allow);
        ARRAY_FREE(&settings->pools[i].allowed_users);
        ARRAY_FREE(&settings->pools[i].allowed_groups);
        handler_settings_free(&settings->pools[i].handler);
    }
    for (size_t i = 0; i < settings->resource_count; i++) {
        free(settings->resources[i].name);
        free(settings->resources[i].env);
        words_free(&settings->resources[i].slots.names);
    }
    free(settings->admin_group);
    free(settings->pools);
    free(settings->resources);
    *settings = (Settings){};
}

char *need_parse(const char *word, int64_t *count) {
    size_t length = strcspn(word, "=");

    *count = 1;
    if (length == 0 || (word[length] && parse_integer(word + length + 1, 1, INT32_MAX, count) < 0))
        return nullptr;
    return xasprintf("%.*s", (int)length, word);
}

const char *controller_name(Controller controller) {
    return controller == CONTROLLER_CPU ? "cpu" : controller == CONTROLLER_MEMORY ? "memory" : "pids";
}

bool pool_allows(const PoolSettings *pool, const Identity *submitter) {
    ARRAY_FOR_EACH(user, &pool->allowed_users)
        if (*user == submitter->uid)
            return true;
    ARRAY_FOR_EACH(group, &pool->allowed_groups)
        if (identity_has_group(submitter, *group))
            return true;
    return pool->allows_everyone;
}

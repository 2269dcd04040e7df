#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libconfig.h>
#include <sched.h>

#include "base/fd.h"
#include "base/text.h"
#include "config/table.h"

enum {
    POOLS_MAX = 1000,
    POOL_NAME_MAX = 64,
};

static int line_of(const config_setting_t *node) {
    return node ? (int)config_setting_source_line(node) : 0;
}

static int64_t *number_at(void *target, const Setting *setting) {
    return (int64_t *)((char *)target + setting->offset);
}

static bool read_count(const config_setting_t *node, const Setting *setting, int64_t *value,
                       ConfigError *error) {
    if (config_setting_type(node) != CONFIG_TYPE_INT)
        return config_fail(error, line_of(node), "%s takes a whole number%s", setting->name,
                           config_setting_type(node) == CONFIG_TYPE_STRING ? ", without quotes" : "");
    *value = config_setting_get_int(node);
    if (*value < setting->min || *value > setting->max)
        return config_fail(error, line_of(node),
                           "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, setting->name,
                           *value, setting->min, setting->max);
    return true;
}

static char *scalar_as_text(const config_setting_t *node) {
    switch (config_setting_type(node)) {
    case CONFIG_TYPE_STRING:
        return xstrdup(config_setting_get_string(node));
    case CONFIG_TYPE_INT:
        return xasprintf("%d", config_setting_get_int(node));
    case CONFIG_TYPE_FLOAT:
        return xasprintf("%f", config_setting_get_float(node));
    default:
        return xstrdup("");
    }
}

static bool read_duration(const config_setting_t *node, const Setting *setting, Usec *value,
                          ConfigError *error) {
    AUTO_FREE char *text = scalar_as_text(node);

    if (parse_duration(text, value) < 0)
        return config_fail(
            error, line_of(node),
            "%s takes a duration such as \"250ms\", \"30s\", \"1h 30m\", \"7d\" or \"never\"%s%.40s%s",
            setting->name, *text ? ", not \"" : "", text, *text ? "\"" : "");
    if (*value < setting->min)
        return config_fail(error, line_of(node), "%s must be at least %s; for no limit write \"never\"",
                           setting->name, format_duration(setting->min).text);
    return true;
}

static bool refuse_unknown(const config_setting_t *node, const Setting *table, ConfigError *error) {
    const char *name = config_setting_name(node);
    Suggestion suggestion = {.typed = name};
    Buffer known = {0};

    if (table == top_settings && setting_find(pool_settings, name))
        return config_fail(error, line_of(node),
                           "%s belongs inside a pool: pools = { default = { %s = ...; }; };", name, name);
    if (setting_find(top_settings, name))
        return config_fail(error, line_of(node), "%s belongs at the top of the file, outside any braces",
                           name);
    for (const Setting *setting = table; setting->name; setting++) {
        suggestion_offer(&suggestion, setting->name);
        buffer_printf(&known, "%s%s", known.size ? ", " : "", setting->name);
    }
    if (suggestion.best)
        config_fail(error, line_of(node), "unknown setting %.64s; did you mean %s?", name, suggestion.best);
    else
        config_fail(error, line_of(node), "unknown setting %.64s; here there can be %s", name, known.data);
    buffer_free(&known);
    return false;
}

static bool read_pools(const config_setting_t *group, Settings *settings, ConfigError *error);

/* `group` may be NULL, which gives the defaults. */
static bool read_group(const config_setting_t *group, const Setting *table, void *target,
                       ConfigError *error) {
    for (const Setting *setting = table; setting->name; setting++)
        if (setting->type != SETTING_POOLS)
            *number_at(target, setting) = setting->initial;

    for (int i = 0; group && i < config_setting_length(group) && !error->message; i++) {
        const config_setting_t *node = config_setting_get_elem(group, (unsigned)i);
        const Setting *setting = setting_find(table, config_setting_name(node));
        if (!setting)
            return refuse_unknown(node, table, error);
        switch (setting->type) {
        case SETTING_COUNT:
            read_count(node, setting, number_at(target, setting), error);
            break;
        case SETTING_DURATION:
            read_duration(node, setting, number_at(target, setting), error);
            break;
        case SETTING_POOLS:
            read_pools(node, target, error);
            break;
        }
    }
    return !error->message;
}

static bool add_pool(Settings *settings, const char *name, const config_setting_t *group,
                     ConfigError *error) {
    settings->pools = xreallocarray(settings->pools, settings->pool_count + 1, sizeof(PoolSettings));
    PoolSettings *pool = &settings->pools[settings->pool_count++];

    *pool = (PoolSettings){.name = xstrdup(name)};
    return read_group(group, pool_settings, pool, error);
}

static bool read_pools(const config_setting_t *group, Settings *settings, ConfigError *error) {
    if (!config_setting_is_group(group))
        return config_fail(error, line_of(group), "pools is a group: pools = { default = { ... }; };");
    if (config_setting_length(group) > POOLS_MAX)
        return config_fail(error, line_of(group), "there can be at most %d pools", POOLS_MAX);

    for (int i = 0; i < config_setting_length(group); i++) {
        const config_setting_t *node = config_setting_get_elem(group, (unsigned)i);
        const char *name = config_setting_name(node);
        if (strlen(name) > POOL_NAME_MAX)
            return config_fail(error, line_of(node), "a pool's name has at most %d characters",
                               POOL_NAME_MAX);
        if (!config_setting_is_group(node) && setting_find(pool_settings, name))
            return config_fail(error, line_of(node), "%s belongs inside a pool: default = { %s = ...; };",
                               name, name);
        if (!config_setting_is_group(node))
            return config_fail(error, line_of(node), "a pool is a group: %s = { ... };", name);
        if (!add_pool(settings, name, node, error))
            return false;
    }
    return true;
}

static int64_t available_cpus(void) {
    cpu_set_t cpus[16];

    return sched_getaffinity(0, sizeof cpus, cpus) == 0 ? CPU_COUNT_S(sizeof cpus, cpus) : 1;
}

static int line_in_pool(const config_t *file, const PoolSettings *pool, const char *setting) {
    AUTO_FREE char *path = xasprintf("pools.%s.%s", pool->name, setting);

    return line_of(config_lookup(file, path));
}

static bool check_bounds(const config_t *file, Settings *settings, ConfigError *error) {
    int64_t reserved = 0, total = settings->max_total_workers;

    for (PoolSettings *pool = settings->pools; pool < settings->pools + settings->pool_count; pool++) {
        reserved += pool->min_workers;
        if (reserved > total)
            return config_fail(error, line_in_pool(file, pool, "min_workers"),
                               "the pools' min_workers add up to more than max_total_workers (%" PRId64
                               "); lower them or raise that",
                               total);
        if (pool->max_workers == DERIVED)
            pool->max_workers = MAX(MIN(available_cpus(), total), pool->min_workers);
        if (pool->min_workers > pool->max_workers)
            return config_fail(error, line_in_pool(file, pool, "min_workers"),
                               "min_workers (%" PRId64 ") is more than max_workers (%" PRId64
                               "); lower one or raise the other",
                               pool->min_workers, pool->max_workers);
        if (pool->max_workers > total)
            return config_fail(error, line_in_pool(file, pool, "max_workers"),
                               "max_workers (%" PRId64 ") is more than max_total_workers (%" PRId64
                               "); lower one or raise the other",
                               pool->max_workers, total);
    }
    return true;
}

static bool parse(const Buffer *original, Settings *settings, ConfigError *error) {
    AUTO_BUFFER Buffer text = {0};
    CLEANUP(config_destroy) config_t file;

    config_init(&file);
    buffer_add(&text, original->data, original->size);
    if (!source_prepare(&text, error))
        return false;
    if (!config_read_string(&file, text.data)) {
        if (starts_with(config_error_text(&file), "duplicate"))
            return config_fail(error, config_error_line(&file),
                               "this name is already set in its group; keep one");
        if (!streq(config_error_text(&file), "syntax error"))
            return config_fail(error, config_error_line(&file), "%s", config_error_text(&file));
        source_explain(&text, config_error_line(&file), error);
        return false;
    }
    return read_group(config_root_setting(&file), top_settings, settings, error) &&
           (settings_find_pool(settings, DEFAULT_POOL) || add_pool(settings, DEFAULT_POOL, NULL, error)) &&
           check_bounds(&file, settings, error);
}

char *config_parse(const char *path, const Buffer *text, Settings *settings) {
    ConfigError error = {0};
    Buffer message = {0};

    *settings = (Settings){0};
    if (parse(text, settings, &error))
        return NULL;
    settings_free(settings);
    add_escaped(&message, path);
    if (error.line > 0)
        buffer_printf(&message, ":%d", error.line);
    buffer_add_text(&message, ": ");
    add_escaped(&message, error.message);
    free(error.message);
    return buffer_release(&message);
}

char *config_load(const char *path, bool required, Settings *settings) {
    AUTO_BUFFER Buffer text = {0};
    AUTO_FREE char *name = quoted(path);
    int r = read_file_at(AT_FDCWD, path, CONFIG_SIZE_MAX, &text);

    if (r == -EFBIG)
        return xasprintf("%s: a configuration file has at most %s", name, format_size(CONFIG_SIZE_MAX).text);
    if (r < 0 && (r != -ENOENT || required))
        return xasprintf("%s: %s", name, strerrordesc_np(-r));
    return config_parse(path, &text, settings);
}

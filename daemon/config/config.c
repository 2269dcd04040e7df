/* Parses the file with libconfig, and reads each group into Settings by the tables of table.h. */
#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"
#include "base/text.h"
#include "config/check.h"

constexpr int ENTRY_NAME_MAX = 64;

static bool refuse_misplaced(const config_setting_t *node, const Section *section, ConfigError *error) {
    const char *name = config_setting_name(node);

    return config_fail(error, line_of(node), "%s belongs inside a %s: %ss = { %s = { %s = ...; }; };", name,
                       section->noun, section->noun, section->example, name);
}

static bool refuse_unknown(const config_setting_t *node, const Setting *table, ConfigError *error) {
    const char *name = config_setting_name(node);
    Suggestion suggestion = {.typed = name};
    AUTO_BUFFER Buffer known = {};

    if (setting_find(top_settings, name))
        return config_fail(error, line_of(node), "%s belongs at the top of the file, outside any braces",
                           name);
    for (const Setting *top = top_settings; top->name; top++)
        if (top->section && setting_find(top->section->table, name))
            return refuse_misplaced(node, top->section, error);
    for (const Setting *setting = table; setting->name; setting++) {
        suggestion_offer(&suggestion, setting->name);
        buffer_printf(&known, "%s%s", known.size ? ", " : "", setting->name);
    }
    if (suggestion.best)
        return config_fail(error, line_of(node), "unknown setting %.64s; did you mean %s?", name,
                           suggestion.best);
    return config_fail(error, line_of(node), "unknown setting %.64s; here there can be %s", name, known.data);
}

static bool read_section(const config_setting_t *group, const Section *section, Settings *settings,
                         ConfigError *error);

/* `group` may be NULL, which gives the defaults. */
static bool read_group(const config_setting_t *group, const Setting *table, void *holder,
                       ConfigError *error) {
    for (const Setting *setting = table; setting->name; setting++)
        value_set_default(setting, holder);

    for (int i = 0; group && i < config_setting_length(group); i++) {
        const config_setting_t *node = config_setting_get_elem(group, (unsigned)i);
        const Setting *setting = setting_find(table, config_setting_name(node));
        if (!setting)
            return refuse_unknown(node, table, error);
        if (setting->section ? !read_section(node, setting->section, holder, error)
                             : !value_read(setting, node, holder, error))
            return false;
    }
    return true;
}

static bool add_entry(const Section *section, Settings *settings, const char *name,
                      const config_setting_t *group, ConfigError *error) {
    Entry *entry = section->add(settings);

    entry->name = xstrdup(name);
    return read_group(group, section->table, entry, error);
}

static bool read_section(const config_setting_t *group, const Section *section, Settings *settings,
                         ConfigError *error) {
    const char *noun = section->noun;

    if (!config_setting_is_group(group))
        return config_fail(error, line_of(group), "%ss is a group: %ss = { %s = { ... }; };", noun, noun,
                           section->example);
    if ((size_t)config_setting_length(group) > section->entries_max)
        return config_fail(error, line_of(group), "there can be at most %zu %ss", section->entries_max, noun);

    for (int i = 0; i < config_setting_length(group); i++) {
        const config_setting_t *node = config_setting_get_elem(group, (unsigned)i);
        const char *name = config_setting_name(node);
        if (strlen(name) > ENTRY_NAME_MAX)
            return config_fail(error, line_of(node), "a %s's name has at most %d characters", noun,
                               ENTRY_NAME_MAX);
        if (!config_setting_is_group(node) && setting_find(section->table, name))
            return refuse_misplaced(node, section, error);
        if (!config_setting_is_group(node))
            return config_fail(error, line_of(node), "a %s is a group: %s = { %s = ...; };", noun, name,
                               section->table[0].name);
        if (!add_entry(section, settings, name, node, error))
            return false;
    }
    return true;
}

static bool add_pool_if_missing(Settings *settings, const char *name, ConfigError *error) {
    return settings_find_pool(settings, name) || add_entry(&pool_section, settings, name, nullptr, error);
}

static bool parse(const Buffer *original, const Host *host, Settings *settings, ConfigError *error) {
    AUTO_BUFFER Buffer text = {};
    CLEANUP(config_destroy) config_t file;

    config_init(&file);
    buffer_add(&text, original->data, original->size);
    if (!prescan_prepare(&text, error))
        return false;
    if (!config_read_string(&file, text.data)) {
        if (starts_with(config_error_text(&file), "duplicate"))
            return config_fail(error, config_error_line(&file),
                               "this name is already set in its group; keep one, or merge the two");
        if (!streq(config_error_text(&file), "syntax error"))
            return config_fail(error, config_error_line(&file), "%s", config_error_text(&file));
        prescan_explain(&text, config_error_line(&file), error);
        return false;
    }
    return read_group(config_root_setting(&file), top_settings, settings, error) &&
           add_pool_if_missing(settings, DEFAULT_POOL, error) &&
           add_pool_if_missing(settings, HOOK_POOL, error) &&
           settings_complete_and_check(&file, host, settings, error);
}

char *config_parse(const char *path, const Buffer *text, const Host *host, Settings *settings) {
    ConfigError error = {};
    Buffer message = {};

    *settings = (Settings){};
    if (parse(text, host, settings, &error))
        return nullptr;
    settings_free(settings);
    add_escaped(&message, path);
    if (error.line > 0)
        buffer_printf(&message, ":%d", error.line);
    buffer_add_text(&message, ": ");
    add_escaped(&message, error.message);
    free(error.message);
    return buffer_release(&message);
}

char *config_load(const char *path, bool required, const Host *host, Config *config) {
    AUTO_BUFFER Buffer text = {};
    AUTO_FREE char *name = quoted(path);
    struct stat status = {};
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int r = file < 0 || fstat(file, &status) < 0 ? -errno : read_to_end(file, CONFIG_SIZE_MAX, &text);

    *config = (Config){.blank = strspn(buffer_text(&text), " \t\r\n\ufeff") == text.size,
                       .hash = buffer_hash(&text)};
    if (r == -EFBIG)
        return xasprintf("%s: a configuration file has at most %s", name, format_size(CONFIG_SIZE_MAX).text);
    if (r < 0 && (r != -ENOENT || required))
        return xasprintf("%s: %s", name, strerrordesc_np(-r));
    if (host->user == 0 && !S_ISCHR(status.st_mode) &&
        (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH)))
        return xasprintf("%s: others than root can write to it; run `chown root` and `chmod go-w` on it",
                         name);
    return config_parse(path, &text, host, &config->settings);
}

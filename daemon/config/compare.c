/* Compares two configurations, for a reload. Values are compared as text, so one function serves all
 * types. config.h declares these functions. */
#include "config/config.h"
#include "config/value.h"

/* Returns whether they differ. `changes` may be NULL. */
static bool compare_value(const Setting *setting, const void *old, const void *new, const char *prefix,
                          Words *changes) {
    AUTO_FREE char *before = value_format(setting, old);
    AUTO_FREE char *after = value_format(setting, new);
    bool differ = !streq(before, after);

    if (differ && changes && setting->secret)
        words_printf(changes, "%s%s changed", prefix, setting->name);
    else if (differ && changes)
        words_printf(changes, "%s%s %s -> %s", prefix, setting->name, before, after);
    return differ;
}

static void compare_values(const Setting *table, const void *old, const void *new, const char *prefix,
                           Words *changes) {
    for (const Setting *setting = table; setting->name; setting++)
        if (setting->type != SETTING_SECTION)
            compare_value(setting, old, new, prefix, changes);
}

bool config_handlers_differ(const PoolSettings *old, const PoolSettings *new) {
    for (const Setting *setting = pool_section.table; setting->name; setting++)
        if (setting->restarts_handler && compare_value(setting, old, new, "", nullptr))
            return true;
    return false;
}

static const Entry *find_entry(const Section *section, const Settings *settings, const char *name) {
    const Entry *entry = nullptr;

    for (size_t i = 0; (entry = section->at(settings, i)) && !streq(entry->name, name);)
        i++;
    return entry;
}

static void compare_section(const Section *section, const Settings *old, const Settings *new,
                            Words *changes) {
    const Entry *entry = nullptr;

    for (size_t i = 0; (entry = section->at(new, i)); i++) {
        const Entry *former = find_entry(section, old, entry->name);
        AUTO_FREE char *prefix = xasprintf("%s %s: ", section->noun, entry->name);
        if (former)
            compare_values(section->table, former, entry, prefix, changes);
        else
            words_printf(changes, "%sadded", prefix);
    }
    for (size_t i = 0; (entry = section->at(old, i)); i++)
        if (!find_entry(section, new, entry->name))
            words_printf(changes, "%s %s: removed", section->noun, entry->name);
}

void config_compare(const Settings *old, const Settings *new, Words *changes) {
    compare_values(top_settings, old, new, "", changes);
    compare_section(&resource_section, old, new, changes);
    compare_section(&pool_section, old, new, changes);
}

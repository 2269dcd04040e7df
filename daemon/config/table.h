/* Every setting of wpd.conf: its name, type, range and default, and where its value goes. These tables
 * drive reading, the defaults, the suggestions and the report of a reload. */
#pragma once

#include "core/settings.h"

/* The numeric types must come first, because value_set_default() relies on that. Each comment gives the
 * type of the field. */
typedef enum SettingType {
    SETTING_COUNT,    /* int64_t */
    SETTING_AUTO,     /* int64_t, which is `automatic` for "auto" */
    SETTING_DURATION, /* Usec */
    SETTING_SIZE,     /* int64_t */
    SETTING_PERCENT,  /* int64_t */
    SETTING_CHOICE,   /* an enum, whose first value is the default */
    SETTING_TEXT,     /* char * */
    SETTING_WORDS,    /* Words */
    SETTING_RATE,     /* Rate */
    SETTING_SLOTS,    /* Slots */
    SETTING_SECTION,  /* a group of named groups, such as `pools` */
} SettingType;

typedef struct Setting {
    const char *name; /* NULL ends a table */
    SettingType type;
    size_t offset;
    int64_t min, max, initial, automatic;
    const char *const *choices;
    const struct Section *section;
    bool for_handlers;     /* the setting is allowed only in a pool with a handler */
    bool secret;           /* its value stays out of the log */
    bool restarts_handler; /* running handlers are replaced when the setting changes */
} Setting;

/* An entry is a PoolSettings or a ResourceSettings, and begins with its name. */
typedef struct Entry {
    char *name;
} Entry;

typedef struct Section {
    const char *noun, *example;
    const Setting *table;
    size_t entries_max;
    Entry *(*add)(Settings *settings);
    const Entry *(*at)(const Settings *settings, size_t index); /* NULL past the last */
} Section;

extern const Setting top_settings[];
extern const Section pool_section, resource_section;

const Setting *setting_find(const Setting *table, const char *name);

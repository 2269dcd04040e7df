/* Every setting of wpd.conf: its name, type, range and default, and where its value goes. */
#pragma once

#include "core/settings.h"

typedef enum SettingType {
    SETTING_COUNT,    /* int64_t */
    SETTING_DURATION, /* Usec */
    SETTING_POOLS,
} SettingType;

typedef struct Setting {
    const char *name; /* NULL ends a table */
    SettingType type;
    size_t offset;
    int64_t min, max, initial;
} Setting;

/* A default that depends on the machine or on other settings. */
#define DERIVED (-1)

extern const Setting top_settings[], pool_settings[];

const Setting *setting_find(const Setting *table, const char *name);

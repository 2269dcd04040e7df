/* The checks that involve more than one setting: contradictions, and defaults that depend on other
 * settings. They run after all values have been read, because settings may come in any order. */
#pragma once

#include "config/value.h"

/* A group of the file, for finding the lines of its settings. */
typedef struct Place {
    const config_setting_t *group; /* NULL for the default pool if the file does not mention it */
    ConfigError *error;
} Place;

/* Returns the line on which the setting is set, or 0 if it is not set. */
int place_line(Place place, const char *setting);

bool settings_complete_and_check(const config_t *file, const Host *host, Settings *settings,
                                 ConfigError *error);

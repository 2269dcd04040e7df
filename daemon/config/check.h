/* What no single setting shows: contradictions, and defaults that depend on other settings. */
#pragma once

#include "config/value.h"

bool settings_complete_and_check(const config_t *file, Settings *settings, ConfigError *error);

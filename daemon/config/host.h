/* Checking a configuration against this machine: the accounts that it names must exist, and the daemon
 * must be able to enforce its limits. */
#pragma once

#include "config/check.h"

bool host_resolve_top(const config_t *file, Settings *settings, ConfigError *error);
bool host_resolve_pool(Place place, const Host *host, PoolSettings *pool);

/* The checks on a pool's handler settings. check.c calls them for every pool. */
#pragma once

#include "config/check.h"

/* Besides checking, this looks up the handler's account and gives job_timeout its default. */
bool handler_complete_and_check(Place place, const Host *host, PoolSettings *pool);

/* Checks that there are enough slots for the min_workers handlers of this pool and of the pools before it. */
bool handler_check_slots(Place place, const Settings *settings, const PoolSettings *pool);

/* What has to hold of a pool's handler settings. */
#pragma once

#include "config/check.h"

/* It also looks up the handler's account, and gives job_timeout its default. */
bool handler_complete_and_check(Place place, const Host *host, PoolSettings *pool);

/* Whether there are slots for the min_workers of this handler pool and of those before it. */
bool handler_check_slots(Place place, const Settings *settings, const PoolSettings *pool);

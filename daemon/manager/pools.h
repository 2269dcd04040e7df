/* Keeping what wpctl has changed in a pool across restarts. */
#pragma once

#include "manager/manager.h"
#include "store/writes.h"

void pools_save(Manager *manager, const Pool *pool);
void pools_restore(Manager *manager, const PoolChanges *changes);

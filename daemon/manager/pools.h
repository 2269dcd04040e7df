/* Keeping what wpctl has changed in a pool across restarts and reloads. */
#pragma once

#include "manager/manager.h"
#include "store/writes.h"

void pools_save(Manager *manager, Pool *pool);
void pools_restore(Manager *manager, const PoolChanges *changes);

/* Drops the offset of each pool whose bounds have changed in the file, and appends a word that says so. */
void pools_follow_file(Manager *manager, Buffer *changes);

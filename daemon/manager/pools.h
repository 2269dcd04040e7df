/* Keeping what wpctl has changed in a pool across restarts and reloads. */
#pragma once

#include "base/words.h"
#include "manager/manager.h"
#include "store/writes.h"

void pools_save(Manager *manager, Pool *pool);
void pools_restore(Manager *manager, const PoolChanges *changes);

/* Drops each offset whose pool's bounds have changed in the file, or that would pass max_total_workers, and
 * appends a word that says so. */
void pools_follow_file(Manager *manager, Words *changes);

/* Each user's part of the disk, as the main thread knows it: what the store has counted, and the room that
 * outcomes on their way to it have reserved. */
#pragma once

#include "manager/manager.h"

/* Applies user_storage_max as it is now. */
Storage *storage_of(Manager *manager, User *user);

/* Commands and environments have their own budget, so that jobs still run when output is at its limit. */
int64_t storage_commands_max(const Storage *storage);

/* After a commit. */
void storage_follow_store(Manager *manager, const UsageArray *changes);

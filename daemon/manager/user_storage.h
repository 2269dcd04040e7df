/* Each user's part of the disk. The counts are kept in memory and stored now and then, since a row more in
 * every commit would slow them all. A crash forgets at most a megabyte for each user. */
#pragma once

#include "manager/manager.h"

/* Applies user_storage_max as it is now. */
Storage *storage_of(Manager *manager, User *user);

/* Commands and environments have their own budget, so that jobs still run when output is at its limit. */
int64_t storage_commands_max(const Storage *storage);

void storage_save_if_changed(Manager *manager, User *user);
void storage_give_back(Manager *manager, Usage freed);
void storage_save_all(Manager *manager);

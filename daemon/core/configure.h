/* Giving the scheduler its settings, and refusing those that its jobs could not survive. */
#pragma once

#include "core/model.h"

/* It leaves the offsets alone. */
void scheduler_configure(Scheduler *scheduler, const Settings *settings);

/* Returns NULL, or why some unfinished jobs cannot end under the settings in force, for the caller to free.
 */
char *scheduler_find_conflict(Scheduler *scheduler);

/* The same for new settings, which are applied only if it returns NULL. A conflict that existed under the old
 * settings is not reported again. */
char *scheduler_reconfigure(Scheduler *scheduler, const Settings *old, const Settings *new);

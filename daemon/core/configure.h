/* Gives the scheduler its settings. A reload is refused if it would leave unfinished jobs unable to end,
 * for example by shrinking a resource below what they need. */
#pragma once

#include "core/model.h"

/* Applies the settings without checking them. The pools' offsets from `add` and `remove` are not changed. */
void scheduler_configure(Scheduler *scheduler, const Settings *settings);

/* Says why some unfinished jobs cannot end under the settings in force, or returns NULL if all can. The
 * caller frees the text. */
char *scheduler_find_conflict(Scheduler *scheduler);

/* Applies the new settings and returns NULL, or keeps the old ones and returns the conflict, for the
 * caller to free. A conflict that existed under the old settings is not reported again. */
char *scheduler_reconfigure(Scheduler *scheduler, const Settings *old, const Settings *new);

/* Giving the scheduler its settings, and refusing those that its jobs could not survive. */
#pragma once

#include "core/scheduler.h"

/* It leaves the offsets alone. */
void scheduler_configure(Scheduler *scheduler, const Settings *settings);

/* Words, each a reason why some unfinished jobs cannot end with the settings in force. */
Buffer scheduler_objections(Scheduler *scheduler);

/* Returns NULL, or an objection that `old` did not meet, for the caller to free; and then nothing has
 * changed. */
char *scheduler_reconfigure(Scheduler *scheduler, const Settings *old, const Settings *new);

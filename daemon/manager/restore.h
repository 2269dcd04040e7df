/* Restores the last daemon's state from the store at start-up, whether that daemon stopped or crashed. */
#pragma once

#include "manager/manager.h"

/* How long `status` goes on mentioning an interrupted job. */
constexpr Usec INTERRUPTION_NOTICE = 7 * DAY;

/* Logs what goes wrong. */
int manager_restore(Manager *manager);

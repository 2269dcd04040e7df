/* Taking up where the last daemon left off, however it ended. */
#pragma once

#include "manager/manager.h"

/* How long `status` goes on mentioning an interrupted job. */
#define INTERRUPTION_NOTICE (7 * DAY)

/* Logs what goes wrong. */
int manager_restore(Manager *manager);

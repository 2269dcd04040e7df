/* A restart of a simulated daemon. */
#pragma once

#include "world.h"

/* Replaces the scheduler with one that has these settings, and restores the jobs as manager/restore.c does.
 * No wait, admission, lookup or cancellation may be under way. Returns the jobs that were adopted. */
IdSet world_restart(World *world, const char *config);

/* Taking up where the last daemon left off, however it ended. */
#pragma once

#include "manager/manager.h"

/* Logs what goes wrong. */
int manager_restore(Manager *manager);

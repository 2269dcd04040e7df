/* Ending a batch at its first failure. Attempts that are running go on, and no other starts. */
#pragma once

#include "manager/manager.h"

void halt_batch(Manager *manager, BatchId batch, Lane *lane);

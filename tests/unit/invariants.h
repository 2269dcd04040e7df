/* What must hold whenever the scheduler has settled. It is worked out from the jobs and the workers, and
 * not from the scheduler's own counts. */
#pragma once

#include "world.h"

/* `running` has the jobs that ran at the last check, and is brought up to date. */
void check_invariants(const World *world, IdSet *running);

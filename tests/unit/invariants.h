/* What must hold whenever the scheduler has settled. It is worked out from the jobs and the workers, and
 * not from the scheduler's own counts. */
#pragma once

#include "world.h"

/* The jobs that ran at the last check. */
typedef struct Census {
    IdSet running, children, blocked_parents;
    int64_t workers_started;
} Census;

void census_free(Census *census);

/* Brings the census up to date. */
void check_invariants(const World *world, Census *census);

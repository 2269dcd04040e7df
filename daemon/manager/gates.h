/* Making the hold for a batch's jobs, which takes the store's help for dependencies that have ended. */
#pragma once

#include "manager/manager.h"

/* Returns a reference, or NULL if there is nothing to wait for. `batch` may be NULL for a delay alone, and
 * `due` is by the wall clock, or 0. The hold has open questions until a request that is made now is done. */
Gate *gates_open(Manager *manager, Batch *batch, Usec due);

/* For more jobs of a batch that is stored. */
Admission gates_admission(Manager *manager, Batch *batch, Usec due);

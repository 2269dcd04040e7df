/* Makes the gate for a batch's jobs, from their delay and their dependencies.
 *
 * The scheduler knows only unfinished jobs. How the other dependencies have ended is looked up in the store,
 * and the gate stays closed until the answer comes. */
#pragma once

#include "core/scheduler.h"
#include "store/store.h"

/* Returns a reference to the gate, or NULL if there is nothing to wait for. `batch` may be NULL if there is
 * only a delay. `due` is by the wall clock, or 0. The lookups are answered before any later write to the
 * store completes. */
Gate *gate_for_batch(Scheduler *scheduler, Store *store, Batch *batch, Usec due);

/* The subqueue, the gate and the live batch for more jobs of a batch that is stored. */
Admission admission_for_batch(Scheduler *scheduler, Store *store, Batch *batch, Usec due);

/* Carries out ACTION_CHECK_LABEL. */
void dependencies_check_label(Scheduler *scheduler, Store *store, LabelEdge *edge);

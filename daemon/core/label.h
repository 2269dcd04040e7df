/* A gate waits for all the jobs of a label through one LabelEdge, however many they are.
 *
 * The store says which jobs are meant, as ranges of ids. The edge hangs on one of them at a time, and takes
 * in the jobs that open batches add. When none is left, the store is checked again, and only its answer opens
 * the gate. So the scheduler need not hear of jobs that are retried by hand meanwhile. */
#pragma once

#include "core/model.h"

/* It is called before the gate has jobs. The edge begins as if ACTION_CHECK_LABEL had been given for it. */
LabelEdge *scheduler_add_label_edge(Scheduler *scheduler, Gate *gate, LabelDependency dependency);

/* The answer to ACTION_CHECK_LABEL. It takes `state`. */
void scheduler_label_checked(Scheduler *scheduler, LabelEdge *edge, LabelState state);

/* Events, for when these are in the store. `batch` may be 0 in the second, for any number of batches. */
void scheduler_batch_grew(Scheduler *scheduler, BatchId batch, IdRange jobs);
void scheduler_input_ended(Scheduler *scheduler, BatchId batch);

/* For the rest of the core. */
void gate_copy_label_edges(Scheduler *scheduler, Gate *copy, const Gate *gate);
int label_edge_compare(const TreeNode *a, const TreeNode *b);
void labels_pass(Scheduler *scheduler, JobId ended, JobState state);

/* Storing the ends of jobs and of batches, and telling their observers afterwards. */
#pragma once

#include "exec/assignment.h"
#include "manager/manager.h"

/* Takes the assignment's outcome. */
void endings_add(Manager *manager, Assignment *assignment);
void endings_add_unstarted(Manager *manager, JobId job, Verdict verdict);
void endings_cut_batch_short(Manager *manager, BatchId batch);

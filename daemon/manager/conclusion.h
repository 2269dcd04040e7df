/* What follows from the end of an attempt: an outcome, another try, or a return to the queue. */
#pragma once

#include "manager/execution.h"

/* Takes the outcome, which is `undecided` if the worker gave none. Frees the attempt. */
void conclude(Manager *manager, Attempt *attempt, Execution *execution, Outcome outcome, OutputFiles files);

/* How long after such an attempt the job is tried again; NEVER if it is not. */
Usec time_to_next_try(const Pool *pool, const Batch *batch, int tries, JobState state);

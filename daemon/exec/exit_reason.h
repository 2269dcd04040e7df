/* Turning a runner's reply into a job's outcome, with a reason that a user can read. */
#pragma once

#include "base/words.h"
#include "core/record.h"
#include "runner/protocol.h"

/* Fills in the state, the exit status, the reason, the CPU time and the peak memory. `words` are those
 * that were sent to the runner. */
void describe_ending(Outcome *outcome, const RunnerReply *reply, const Words *words);

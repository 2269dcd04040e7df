/* Turning a runner's reply into a job's outcome, with a reason that a user can read. */
#pragma once

#include "base/words.h"
#include "core/record.h"
#include "runner/protocol.h"

/* Both set the state, the exit code and the reason. `words` are those of the StartRequest. */
void describe_failed_start(Outcome *outcome, StartFailure failure, const Words *words);
void describe_exit(Outcome *outcome, int wait_status);

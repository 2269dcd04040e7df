/* Putting a runner's reply into words. */
#pragma once

#include "base/words.h"
#include "core/record.h"
#include "runner/protocol.h"

/* Fills in the state, the exit status, the reason and what was used. `words` are the request's. */
void describe_ending(Outcome *outcome, const RunnerReply *reply, const Words *words);

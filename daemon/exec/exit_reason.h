/* Putting a runner's news into words. */
#pragma once

#include "core/record.h"
#include "runner/protocol.h"

/* Fills in the state, the exit status, the reason and what was used. `words` are the order's. */
void describe_ending(Outcome *outcome, const News *news, const Buffer *words);

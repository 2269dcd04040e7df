/* A pool's `rate`, and the pause that a handler asks for with "throttle".
 *
 * A start counts from the moment at which the job goes to its worker. An attempt that has not got so far
 * counts as if that were now. */
#pragma once

#include "base/array.h"
#include "core/settings.h"

typedef struct Pool Pool;

typedef struct RateWindow {
    ARRAY_OF(Usec) starts; /* the latest, oldest first */
    int64_t unlaunched;
    Usec throttled_until;
} RateWindow;

/* How long a start counts. That is a little longer than the period, because jobs take different times to
 * reach whoever enforces the limit. */
Usec rate_span(Rate rate);

/* When the pool may next start a job. It is NEVER if that depends on attempts that have yet to be launched.
 */
Usec rate_allows_at(const Pool *pool);

/* Events. At start-up they are reported for what the store has, oldest first. */
void rate_note_start(Pool *pool, Usec time);
void rate_throttle(Pool *pool, Usec until);

/* Remembers which jobs have failed or timed out in the last day, so that `status` can name them without
 * asking the store. A job is forgotten when it is retried or deleted. */
#pragma once

#include "base/idset.h"
#include "core/pool.h"

constexpr Usec FAILURES_KEPT = DAY;

typedef struct Failures {
    List groups; /* oldest first */
} Failures;

/* `time` is by the wall clock. */
void failures_add(Failures *failures, uid_t owner, const Pool *pool, IdRange jobs, Usec time);

/* Forgets those of `jobs` that lie within the range. */
void failures_forget(Failures *failures, const IdSet *jobs, IdRange within);
void failures_clear(Failures *failures);

typedef struct FailureSummary {
    int64_t count;
    IdSet latest;
    bool has_others; /* some are another user's */
} FailureSummary;

/* Looks at one user's jobs, or with `of_all` at everyone's. `pool` may be NULL. */
FailureSummary failures_summarize(const Failures *failures, uid_t user, bool of_all, const Pool *pool,
                                  int named_max);

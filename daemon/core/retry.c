/* The rules for retries, and the back-off between them. */
#include "core/retry.h"

constexpr Usec BACKOFF_MAX = HOUR;
constexpr double JITTER = 0.25;

Usec retry_backoff_max(Usec retry_delay) {
    return MAX(BACKOFF_MAX, retry_delay);
}

Usec retry_backoff(Usec retry_delay, int tries, double chance) {
    Usec delay = retry_delay, most = retry_backoff_max(retry_delay);

    for (; tries > 1 && delay > 0 && delay < most; tries--)
        delay *= 2;
    return delay >= most ? most - (Usec)((double)(most - MAX(retry_delay, most / 4 * 3)) * chance)
                         : MIN(delay + (Usec)((double)delay * JITTER * chance), most);
}

Usec retry_delay_after(Scheduler *scheduler, const Pool *pool, const Batch *batch, int tries,
                       JobState state) {
    int64_t retries = batch->retries == POOLS_RETRIES ? pool->limits.retries : batch->retries;

    if (!state_in(state, STATES_RETRIED) || batch->mode == BATCH_ATTACHED || tries > retries)
        return NEVER;
    return retry_backoff(pool->limits.retry_delay, tries,
                         (double)rand_r(&scheduler->random_state) / RAND_MAX);
}

bool attempt_may_be_retried(const Attempt *attempt) {
    return !attempt->cancel_requested && !attempt->is_last && !job_is_halted(attempt->job);
}

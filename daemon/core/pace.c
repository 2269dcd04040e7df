/* Keeps a moving average of a handler's time for a job, and resets it at a slow job. */
#include "core/pace.h"

/* A shorter time might be only the wait for a CPU, so it does not show that a job is slow. */
constexpr Usec SURELY_SLOW = 20 * MSEC;

constexpr int64_t JOBS_REMEMBERED = 1024;

void pace_note(Pace *pace, int64_t jobs, Usec took) {
    if (took >= SURELY_SLOW) {
        *pace = (Pace){};
        return;
    }

    double weight = (double)jobs / (double)(MIN(pace->streak, JOBS_REMEMBERED) + jobs);
    pace->each += weight * ((double)took / (double)jobs - pace->each);
    pace->streak += jobs;
}

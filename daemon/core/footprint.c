/* Keeps the largest peak of two generations of jobs, and divides the memory by it. */
#include "core/footprint.h"

constexpr Usec GENERATION = MINUTE;
constexpr int64_t JOBS_IN_A_GENERATION = 16;

/* A reported peak may include the page cache of every file that the job has read. So it counts only as far
 * as a job could have outgrown the samples. */
constexpr int64_t UNSAMPLED_MAX = 1024 * MIB;

/* Of the memory that the pool holds or could get. */
constexpr double AMPLE_SHARE = 0.75;
constexpr double TIGHT_SHARE = 0.85;

void footprint_note_job(Footprint *footprint, int64_t peak, Usec now) {
    if (footprint->recent_jobs >= JOBS_IN_A_GENERATION && now - footprint->recent_since >= GENERATION) {
        footprint->earlier = footprint->recent;
        footprint->recent = (Peaks){};
        footprint->recent_jobs = 0;
    }
    if (footprint->recent_jobs++ == 0)
        footprint->recent_since = now;
    footprint->recent.reported = MAX(footprint->recent.reported, peak);
    footprint->has_seen_end = true;
}

void footprint_note_sample(Footprint *footprint, int64_t held, int64_t peak) {
    footprint->held = held;
    footprint->recent.sampled = MAX(footprint->recent.sampled, peak);
}

/* Until a job has ended, those that run may be only halfway to their peak. */
int64_t footprint_peak(const Footprint *footprint) {
    int64_t sampled = MAX(footprint->recent.sampled, footprint->earlier.sampled);
    int64_t reported = MAX(footprint->recent.reported, footprint->earlier.reported);

    return footprint->has_seen_end ? MAX(sampled, MIN(reported, sampled + UNSAMPLED_MAX)) : 2 * sampled;
}

int64_t footprint_to_come(const Footprint *footprint, int64_t workers) {
    return MAX(workers * footprint_peak(footprint) - footprint->held, 0);
}

MemoryFit footprint_fit(const Footprint *footprint, int64_t available) {
    double workers = (double)MAX(available + footprint->held, 0) / (double)MAX(footprint_peak(footprint), 1);

    return (MemoryFit){(int64_t)(AMPLE_SHARE * workers), (int64_t)(TIGHT_SHARE * workers)};
}

/* How long a map's remaining jobs will take, judged by how fast jobs have ended lately. It reads no clock. */
#pragma once

#include "base/units.h"

constexpr int ESTIMATE_SAMPLES_MAX = 32;

typedef struct EstimateSample {
    Usec time;     /* since the map began */
    int64_t ended; /* jobs that had ended by that time */
} EstimateSample;

/* All zeros is a map that has just begun. */
typedef struct Estimate {
    /* One sample for the start, and one for each second in which jobs ended. The oldest make room for new
     * ones. */
    EstimateSample samples[ESTIMATE_SAMPLES_MAX];
    size_t latest;
} Estimate;

/* Times count from the map's beginning. */
void estimate_update(Estimate *estimate, Usec now, int64_t ended);

/* Returns NEVER if there is no basis for an estimate, as when no job has ended lately. */
Usec estimate_time_left(const Estimate *estimate, Usec now, int64_t total);

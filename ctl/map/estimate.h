/* How long a map's remaining jobs will take, judged by how fast jobs have ended lately. It reads no clock. */
#pragma once

#include "base/units.h"

enum {
    ESTIMATE_SAMPLES_MAX = 32
};

typedef struct EstimateSample {
    Usec time;     /* since the map began */
    int64_t ended; /* in all, by then */
} EstimateSample;

/* All zeros is a map that has just begun. */
typedef struct Estimate {
    /* The start, and then one for each second in which jobs ended. The oldest make room for new ones. */
    EstimateSample samples[ESTIMATE_SAMPLES_MAX];
    size_t latest;
} Estimate;

/* Times count from the map's beginning. */
void estimate_update(Estimate *estimate, Usec now, int64_t ended);

/* Returns NEVER if it cannot tell, as when nothing has ended lately. */
Usec estimate_time_left(const Estimate *estimate, Usec now, int64_t total);

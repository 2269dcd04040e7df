/* How much memory a pool's workers take, and so how many of them fit. Every job is expected to reach the
 * largest peak that was seen lately, however little it holds now. */
#pragma once

#include "base/units.h"

/* The largest of one worker: as sampled while jobs ran, and as reported when they ended. */
typedef struct Peaks {
    int64_t sampled, reported;
} Peaks;

typedef struct Footprint {
    int64_t held; /* by all its workers, at the last sample */
    Peaks recent, earlier;
    int64_t recent_jobs;
    Usec recent_since;
    bool has_seen_end; /* of a job, so the peak is that of a whole run */
} Footprint;

void footprint_note_job(Footprint *footprint, int64_t peak, Usec now);
void footprint_note_sample(Footprint *footprint, int64_t held, int64_t peak);

int64_t footprint_peak(const Footprint *footprint); /* that a worker is expected to reach */

/* What so many workers may yet take, beyond what the pool holds. */
int64_t footprint_to_come(const Footprint *footprint, int64_t workers);

/* A pool grows only up to the first size, and has to shrink when it is above the second. */
typedef struct MemoryFit {
    int64_t ample, tight;
} MemoryFit;

MemoryFit footprint_fit(const Footprint *footprint, int64_t available);

/* Measures how many jobs a second a pool gets done at one size, and how far that figure can be trusted.
 *
 * Jobs that start together tend to end together, so a count over a fixed time would be off by up to one job
 * for each worker. A measurement therefore covers whole rounds: as many ends as the pool has places. */
#pragma once

#include "base/units.h"

/* The attempts that ended in some time. Times are in seconds. */
typedef struct Measurement {
    double time, jobs, failed;
    double run_time, run_time_squares;
} Measurement;

Measurement measurement_add(Measurement a, Measurement b);
Measurement measurement_scale(Measurement measured, double factor);

/* Of the attempts that succeeded, a second. The variance is of its relative error. */
double measurement_rate(Measurement measured);
double measurement_variance(Measurement measured);

/* The variance of the jobs' times, over the square of their mean. */
double measurement_spread(Measurement measured);

/* Whether a larger share failed than usual, by more than chance explains. */
bool measurement_fails_more(Measurement measured, Measurement usual);

/* Whether `value` is more than so many standard deviations above zero. */
static inline bool is_significant(double value, double deviations, double variance) {
    return value > 0 && value * value > deviations * deviations * variance;
}

typedef struct Throughput {
    bool is_counting; /* only while every place is taken and more jobs are queued */
    Usec counted_until;
    int64_t places, in_round;
    Measurement all, rounds; /* the second leaves out the round that is under way */
} Throughput;

void throughput_restart(Throughput *throughput, Usec now);
void throughput_advance(Throughput *throughput, bool is_counting, int64_t places, Usec now);
void throughput_note_job(Throughput *throughput, Usec ran, bool failed, Usec now);

/* Measures a pool's recent past: how busy it has been, and how long its jobs have waited and run. A meter
 * has a fixed size, however many jobs pass through the pool. */
#pragma once

#include "base/units.h"

constexpr int BUCKETS_AN_OCTAVE = 8;
constexpr int BUCKET_COUNT = 44 * BUCKETS_AN_OCTAVE;
constexpr int METER_SECONDS = 60;

/* A histogram of durations. It covers the last five to ten minutes in which any were added. */
typedef struct Durations {
    uint32_t recent[BUCKET_COUNT], earlier[BUCKET_COUNT];
    Usec recent_since;

    /* Totals of all durations that were ever added. */
    int64_t count;
    double seconds;
} Durations;

void durations_add(Durations *durations, Usec duration, Usec now);

/* The result is accurate to a sixteenth of its value. Returns -1 if there are no durations. */
Usec durations_percentile(const Durations *durations, int percent);

typedef struct MeterSecond {
    int64_t attempts;   /* that ended */
    Usec busy, offered; /* worker time: that had a job, and that max_workers allowed */
} MeterSecond;

typedef struct Meter {
    Usec began, until;
    int64_t running, max_workers; /* since `until` */
    int64_t peak_workers;
    MeterSecond seconds[METER_SECONDS];
    double busy_seconds;
    Durations waits, runs;
    Usec last_run, last_end; /* of the attempt that ended last */
} Meter;

/* Accounts for the time up to `now` with the previous figures, and uses the given figures from then on. */
void meter_advance(Meter *meter, Usec now, int64_t running, int64_t max_workers);
void meter_note_attempt(Meter *meter, Usec now, Usec waited, Usec ran);

/* Both cover the last minute. */
double meter_utilisation(const Meter *meter);
double meter_throughput(const Meter *meter); /* attempts a second */

/* Estimates how long `queued` jobs will take on the workers that are busy now. Returns -1 if it cannot
 * tell. */
Usec meter_time_left(const Meter *meter, int64_t queued);

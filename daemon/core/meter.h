/* A pool's recent past: how busy it has been, and how long its jobs have waited and run. */
#pragma once

#include "base/units.h"

enum {
    BUCKETS_AN_OCTAVE = 8,
    BUCKET_COUNT = 44 * BUCKETS_AN_OCTAVE,
    METER_SECONDS = 60,
};

/* Of the last five to ten minutes in which there were any. */
typedef struct Durations {
    uint32_t recent[BUCKET_COUNT], earlier[BUCKET_COUNT];
    Usec recent_since;

    /* Of all. */
    int64_t count;
    double seconds;
} Durations;

void durations_add(Durations *durations, Usec duration, Usec now);

/* Within a sixteenth; -1 if there are none. */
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

/* Accounts for the time up to now, and takes these figures for what follows. */
void meter_advance(Meter *meter, Usec now, int64_t running, int64_t max_workers);
void meter_note_attempt(Meter *meter, Usec now, Usec waited, Usec ran);

/* These are of the last minute. */
double meter_utilisation(const Meter *meter);
double meter_throughput(const Meter *meter); /* a second */

/* For that many jobs on the workers that are busy now; -1 if it is not known. */
Usec meter_time_left(const Meter *meter, int64_t queued);

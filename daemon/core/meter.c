/* Keeps a ring of one-second counters for rates, and logarithmic histograms for percentiles. */
#include "core/meter.h"

constexpr Usec GENERATION = 5 * MINUTE;

/* With fewer attempts than this, the last minute says little about how long a job takes. */
constexpr int64_t ATTEMPTS_FOR_A_RATE = 20;

static size_t bucket_of(Usec duration) {
    if (duration < BUCKETS_AN_OCTAVE)
        return (size_t)MAX(duration, 0);

    int shift = 63 - __builtin_clzll((uint64_t)duration / BUCKETS_AN_OCTAVE);
    return MIN((size_t)shift * BUCKETS_AN_OCTAVE + (size_t)(duration >> shift), BUCKET_COUNT - 1);
}

static Usec middle_of(size_t bucket) {
    size_t shift = MAX(bucket / BUCKETS_AN_OCTAVE, 1) - 1;

    return ((Usec)(bucket - shift * BUCKETS_AN_OCTAVE) << shift) + ((Usec)1 << shift) / 2;
}

void durations_add(Durations *durations, Usec duration, Usec now) {
    if (now - durations->recent_since >= GENERATION) {
        memcpy(durations->earlier, durations->recent, sizeof durations->earlier);
        memset(durations->recent, 0, sizeof durations->recent);
        durations->recent_since = now;
    }
    durations->recent[bucket_of(duration)]++;
    durations->count++;
    durations->seconds += (double)MAX(duration, 0) / SECOND;
}

Usec durations_percentile(const Durations *durations, int percent) {
    int64_t total = 0, passed = 0;

    for (size_t i = 0; durations->count > 0 && i < BUCKET_COUNT; i++)
        total += (int64_t)durations->recent[i] + durations->earlier[i];
    for (size_t i = 0; total > 0 && i < BUCKET_COUNT; i++) {
        passed += (int64_t)durations->recent[i] + durations->earlier[i];
        if (100 * passed >= percent * total)
            return middle_of(i);
    }
    return -1;
}

static MeterSecond *second_at(Meter *meter, Usec time) {
    return &meter->seconds[time / SECOND % METER_SECONDS];
}

void meter_advance(Meter *meter, Usec now, int64_t running, int64_t max_workers) {
    if (!meter->began)
        meter->began = meter->until = now;
    meter->busy_seconds += (double)meter->running * (double)(now - meter->until) / SECOND;
    for (meter->until = MAX(meter->until, now - (METER_SECONDS + 1) * SECOND); meter->until < now;) {
        Usec end = MIN(now, (meter->until / SECOND + 1) * SECOND);
        MeterSecond *second = second_at(meter, meter->until);
        second->busy += meter->running * (end - meter->until);
        second->offered += MAX(meter->max_workers, meter->running) * (end - meter->until);
        if (end % SECOND == 0)
            *second_at(meter, end) = (MeterSecond){};
        meter->until = end;
    }
    meter->running = running;
    meter->max_workers = max_workers;
}

void meter_note_attempt(Meter *meter, Usec now, Usec waited, Usec ran) {
    if (now != meter->until)
        meter_advance(meter, now, meter->running, meter->max_workers);
    second_at(meter, now)->attempts++;
    durations_add(&meter->waits, waited, now);
    durations_add(&meter->runs, ran, now);
    meter->last_run = ran;
    meter->last_end = now;
}

static MeterSecond last_minute(const Meter *meter) {
    MeterSecond sum = {};

    for (const MeterSecond *second = meter->seconds; second < meter->seconds + METER_SECONDS; second++) {
        sum.attempts += second->attempts;
        sum.busy += second->busy;
        sum.offered += second->offered;
    }
    return sum;
}

double meter_utilisation(const Meter *meter) {
    MeterSecond sum = last_minute(meter);

    return (double)sum.busy / (double)MAX(sum.offered, 1);
}

double meter_throughput(const Meter *meter) {
    Usec covered = MIN(meter->until - meter->began, (METER_SECONDS - 1) * SECOND + meter->until % SECOND);

    return (double)last_minute(meter).attempts * SECOND / (double)MAX(covered, SECOND);
}

Usec meter_time_left(const Meter *meter, int64_t queued) {
    MeterSecond sum = last_minute(meter);
    Usec longest = MAX(durations_percentile(&meter->runs, 95), meter->last_run);

    /* If no job has ended for much longer than jobs used to take, past times do not predict the running
     * jobs. */
    if (meter->running == 0 || meter->runs.count == 0 ||
        meter->until - meter->last_end > MAX(2 * longest, SECOND))
        return -1;

    double lately = sum.attempts > 0 ? (double)sum.busy / (double)sum.attempts : (double)meter->last_run;
    double each = sum.attempts >= ATTEMPTS_FOR_A_RATE
                      ? lately
                      : MAX((double)durations_percentile(&meter->runs, 50), MIN(lately, (double)longest));
    return (Usec)MIN(each * ((double)queued / (double)meter->running + 0.5), (double)(36500 * DAY));
}

/* Estimates a map's remaining time from samples of its progress. */
#include "view/estimate.h"

constexpr Usec PAUSE_MIN = 3 * SECOND;

/* Whether no job has ended for much longer than usual, so that the earlier rate no longer holds. */
static bool has_stalled(const Estimate *estimate, Usec now) {
    const EstimateSample *samples = estimate->samples;
    Usec longest_gap = 0;

    for (size_t i = 1; i <= estimate->latest; i++)
        longest_gap = MAX(longest_gap, samples[i].time - samples[i - 1].time);
    return now - samples[estimate->latest].time > MAX(2 * longest_gap, PAUSE_MIN);
}

static void forget_oldest(Estimate *estimate, size_t count) {
    estimate->latest -= count;
    memmove(estimate->samples, estimate->samples + count, (estimate->latest + 1) * sizeof(EstimateSample));
}

void estimate_update(Estimate *estimate, Usec now, int64_t ended) {
    EstimateSample latest = estimate->samples[estimate->latest];

    if (ended == latest.ended)
        return;
    if (has_stalled(estimate, now))
        forget_oldest(estimate, estimate->latest);
    if (estimate->latest == 0 || now / SECOND != latest.time / SECOND) {
        if (estimate->latest == ESTIMATE_SAMPLES_MAX - 1)
            forget_oldest(estimate, 1);
        estimate->latest++;
    }
    estimate->samples[estimate->latest] = (EstimateSample){now, ended};
}

Usec estimate_time_left(const Estimate *estimate, Usec now, int64_t total) {
    const EstimateSample *latest = &estimate->samples[estimate->latest], *first = estimate->samples;

    if (latest == first || has_stalled(estimate, now))
        return NEVER;
    /* The rate is measured over the second half of the time so far, if the samples reach back that far. */
    while (first + 1 < latest && first[1].time <= latest->time / 2)
        first++;

    double each = (double)(latest->time - first->time) / (double)(latest->ended - first->ended);
    double left = each * (double)(total - latest->ended) - (double)(now - latest->time);
    return left > 0 && left < (double)NEVER / 2 ? (Usec)left : NEVER;
}

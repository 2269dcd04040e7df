/* Counts ends in rounds, and estimates the error from the spread of the jobs' times. */
#include "core/throughput.h"

/* The machine's own speed wanders. Part of that averages out over the seconds, and part does not. */
constexpr double WANDER_IN_A_SECOND = 0.025;
constexpr double WANDER = 0.015;

/* A few jobs may be alike by chance, so one more is assumed, with this spread. */
constexpr double ASSUMED_SPREAD = 0.25;
constexpr double SPREAD_MAX = 4;

constexpr double FAILURES_MIN = 3;
constexpr double FAILURE_RISE_MIN = 0.03;

Measurement measurement_add(Measurement a, Measurement b) {
    return (Measurement){a.time + b.time, a.jobs + b.jobs, a.failed + b.failed, a.run_time + b.run_time,
                         a.run_time_squares + b.run_time_squares};
}

Measurement measurement_scale(Measurement measured, double factor) {
    return (Measurement){measured.time * factor, measured.jobs * factor, measured.failed * factor,
                         measured.run_time * factor, measured.run_time_squares * factor};
}

double measurement_rate(Measurement measured) {
    return measured.time > 0 ? (measured.jobs - measured.failed) / measured.time : 0;
}

double measurement_spread(Measurement measured) {
    double square = measured.run_time * measured.run_time;

    return square > 0 ? MIN(measured.run_time_squares * measured.jobs / square - 1, SPREAD_MAX) : 0;
}

double measurement_variance(Measurement measured) {
    double spread = (measurement_spread(measured) * measured.jobs + ASSUMED_SPREAD) / (measured.jobs + 1);

    return (spread + measured.failed / MAX(measured.jobs - measured.failed, 1)) / measured.jobs +
           WANDER_IN_A_SECOND * WANDER_IN_A_SECOND / measured.time + WANDER * WANDER;
}

bool measurement_fails_more(Measurement measured, Measurement usual) {
    if (measured.failed < FAILURES_MIN || usual.jobs == 0)
        return false;

    double rise = measured.failed / measured.jobs - usual.failed / usual.jobs;
    double share = (measured.failed + usual.failed) / (measured.jobs + usual.jobs);
    return rise > FAILURE_RISE_MIN + usual.failed / usual.jobs / 4 &&
           is_significant(rise, 3.5, share * (1 - share) * (1 / measured.jobs + 1 / usual.jobs));
}

void throughput_restart(Throughput *throughput, Usec now) {
    *throughput = (Throughput){throughput->is_counting, now, throughput->places};
}

void throughput_advance(Throughput *throughput, bool is_counting, int64_t places, Usec now) {
    if (throughput->is_counting)
        throughput->all.time += (double)(now - throughput->counted_until) / SECOND;
    throughput->is_counting = is_counting;
    throughput->counted_until = now;
    throughput->places = places;
}

void throughput_note_job(Throughput *throughput, Usec ran, bool failed, Usec now) {
    double seconds = (double)ran / SECOND;

    if (!throughput->is_counting)
        return;
    throughput_advance(throughput, true, throughput->places, now);
    throughput->all =
        measurement_add(throughput->all, (Measurement){0, 1, failed, seconds, seconds * seconds});
    if (++throughput->in_round >= throughput->places) {
        throughput->in_round = 0;
        throughput->rounds = throughput->all;
    }
}

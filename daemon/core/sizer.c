/* Decides between backing off, a slow step, judging a trial and beginning one, in that order. */
#include "core/sizer.h"

/* Larger is better if it raises the throughput by this share of what it adds in workers. Above the second
 * share, the throughput is taken to rise in proportion. */
constexpr double WORTHWHILE = 0.1;
constexpr double PROPORTIONAL = 0.7;

/* In seconds. */
constexpr double GLANCE_MIN = 0.08;
constexpr double TRIAL_MIN = 0.3;
constexpr double STEADY_MIN = 0.7;
constexpr double BASE_MAX = 8;

/* A measurement rests on at least this many jobs before it is cut short or thinned out. */
constexpr double JOBS_ENOUGH = 400;
constexpr double CHANGE_OF_LOAD = 0.2;
constexpr double SAMPLES_FOR_CROWDING = 4;

constexpr Usec PROBE_INTERVAL_MIN = SECOND;
constexpr Usec PROBE_UP_INTERVAL_MAX = 16 * SECOND;
constexpr Usec PROBE_DOWN_INTERVAL_MAX = MINUTE;
constexpr Usec AFTER_FAILURES_MIN = 15 * SECOND;
constexpr Usec AFTER_FAILURES_MAX = 10 * MINUTE;
constexpr Usec BACKLOG_GAP_MAX = 2 * SECOND;

constexpr Usec MEASURABLE_MAX = 30 * SECOND;
constexpr Usec SLOW_STEP = 5 * SECOND;

/* Jobs may take their memory late. Until one has ended, a pool waits so many slow steps at this size. */
constexpr int64_t UNPROVEN_SIZE_MAX = 6;
constexpr int64_t UNPROVEN_STEPS = 12;

static void restart_measuring(Sizer *sizer, Usec now) {
    throughput_restart(&sizer->throughput, now);
    sizer->sizing = (Sizing){.size = sizer->size, .sampled_at = now};
}

static void make_move(Sizer *sizer, MoveReason reason, int64_t size, double before, double after, Usec now) {
    sizer->move = (Move){reason, sizer->size, size, before, after};
    sizer->size = size;
    sizer->held_by = LIMIT_NONE;
    sizer->trial_from = 0;
    sizer->is_warm = sizer->throughput.is_counting = false;
    restart_measuring(sizer, now);
}

/* For a move that is no trial, after which the old throughput says nothing. */
static void jump(Sizer *sizer, MoveReason reason, int64_t size, double before, double after, Usec now) {
    make_move(sizer, reason, size, before, after, now);
    sizer->base = (Measurement){};
    sizer->up.is_bold = sizer->down.is_bold = false;
}

void sizer_begin(Sizer *sizer, Move move, Usec now) {
    *sizer = (Sizer){
        .size = move.to,
        .move = move,
        .footprint = sizer->footprint,
        .demand = sizer->demand,
        .demand_since = now,
        .up = {now, PROBE_INTERVAL_MIN, move.to <= SIZE_AT_FIRST},
        .down = {move.to <= SIZE_AT_FIRST ? now + PROBE_DOWN_INTERVAL_MAX / 2 : now, PROBE_INTERVAL_MIN}};
}

void sizer_note_demand(Sizer *sizer, Demand demand, int64_t places, Usec now) {
    if (sizer->demand < DEMAND_SETTLING && now - sizer->wanted_at > BACKLOG_GAP_MAX) {
        sizer->base = (Measurement){};
        sizer->trial_from = 0;
        sizer->held_by = LIMIT_NONE;
        throughput_restart(&sizer->throughput, now);
    }
    if (MAX(demand, sizer->demand) >= DEMAND_SETTLING)
        sizer->wanted_at = now;
    if (demand != sizer->demand)
        sizer->demand_since = now;
    sizer->demand = demand;
    throughput_advance(&sizer->throughput, demand == DEMAND_BACKLOG, places, now);
}

void sizer_note_job(Sizer *sizer, Usec ran, bool failed, int64_t peak_memory, Usec now) {
    footprint_note_job(&sizer->footprint, peak_memory, now);
    throughput_note_job(&sizer->throughput, ran, failed, now);
    sizer->job_time += ((double)ran - sizer->job_time) / (sizer->last_end ? 8 : 1);
    sizer->last_end = now;
}

static void postpone(Probe *probe, Usec interval_max, Usec at_least, Usec now) {
    probe->is_bold = false;
    probe->due = now + MAX(probe->interval, at_least);
    probe->interval = MAX(MIN(2 * probe->interval, interval_max), probe->interval);
}

/* Each try at a size where jobs fail costs jobs, so those tries become rare. */
static void postpone_growth(Sizer *sizer, Usec at_least, Usec now) {
    postpone(&sizer->up, sizer->failed_at ? AFTER_FAILURES_MAX : PROBE_UP_INTERVAL_MAX, at_least, now);
}

/* Keeps a measurement to about `time`, so that the past fades. */
static Measurement thinned(Measurement measured, double time) {
    return measurement_scale(measured, MIN(MAX(time / measured.time, JOBS_ENOUGH / measured.jobs), 1));
}

/* If failures stay high all the way down, the size is not their cause, and they count as usual. */
static void back_off_from_failures(Sizer *sizer, SizeLimits limits, Usec now) {
    Measurement measured = sizer->throughput.all;
    bool was_growing = sizer->trial_from && sizer->trial_from < sizer->size;
    int64_t size = MAX(was_growing ? sizer->trial_from : sizer->size / 2, limits.min);

    if (size >= sizer->size) {
        sizer->usual = measured;
        sizer->failed_at = 0;
        sizer->up = (Probe){now, PROBE_INTERVAL_MIN, true};
        return;
    }

    /* After a large step, the sizes in between are still to be tried. */
    bool is_near = sizer->size - size <= MAX(size / 8, 1) && was_growing;
    sizer->failed_at = sizer->size;
    sizer->up.interval = is_near ? MAX(sizer->up.interval, AFTER_FAILURES_MIN) : PROBE_INTERVAL_MIN;
    postpone_growth(sizer, 0, now);
    jump(sizer, MOVE_FAILURES, size, sizer->usual.failed / sizer->usual.jobs, measured.failed / measured.jobs,
         now);
}

/* Returns the size, up to `wanted`, that the pool may grow to, and notes what holds it back. */
static int64_t allowed_growth(Sizer *sizer, SizeLimits limits, int64_t wanted) {
    if (sizer->failed_at)
        wanted = MIN(wanted, MAX((sizer->size + sizer->failed_at) / 2, sizer->size + 1));
    sizer->held_by = sizer->size >= limits.max ? limits.max_is
                     : sizer->size >= limits.memory.ample || sizing_lacks_memory(&sizer->sizing)
                         ? LIMIT_MEMORY
                     : sizing_fills_cpus(&sizer->sizing) ? LIMIT_CPUS
                                                         : LIMIT_NONE;
    return sizer->held_by ? sizer->size : MIN(wanted, MIN(limits.max, limits.memory.ample));
}

/* A bold step is a little short of doubling, to overshoot less where a limit is a power of two. */
static int64_t step_up(const Sizer *sizer) {
    return sizer->size + (sizer->up.is_bold ? (7 * sizer->size + 7) / 8 : (sizer->size + 2) / 3);
}

static int64_t step_down(const Sizer *sizer) {
    return sizer->size - MAX(sizer->size / (sizer->down.is_bold ? 3 : 5), 1);
}

static void begin_trial(Sizer *sizer, MoveReason reason, int64_t size, double before, Usec now) {
    make_move(sizer, reason, size, before, measurement_rate(sizer->base), now);
    sizer->trial_from = sizer->move.from;
}

/* Begins a trial if one is due and allowed, and otherwise a new measurement. */
static void probe(Sizer *sizer, SizeLimits limits, MoveReason reason, double before, Usec now) {
    int64_t larger = allowed_growth(sizer, limits, step_up(sizer)),
            smaller = MAX(step_down(sizer), limits.min);

    if (now >= sizer->up.due && larger > sizer->size)
        begin_trial(sizer, reason, larger, before, now);
    else if (now >= sizer->down.due && smaller < sizer->size)
        begin_trial(sizer, MOVE_TRIAL, smaller, measurement_rate(sizer->base), now);
    else
        restart_measuring(sizer, now);
}

static double relative_difference(double a, double b) {
    return a + b > 0 ? 2 * (a - b) / (a + b) : 0;
}

/* The larger size of a trial against the smaller. */
typedef struct Comparison {
    double step, gain, variance;
} Comparison;

static Comparison compare(const Sizer *sizer, Measurement measured) {
    double sign = sizer->size > sizer->trial_from ? 1 : -1;

    return (Comparison){sign * relative_difference((double)sizer->size, (double)sizer->trial_from),
                        sign * relative_difference(measurement_rate(measured), measurement_rate(sizer->base)),
                        measurement_variance(measured) + measurement_variance(sizer->base)};
}

static void keep_trial(Sizer *sizer, SizeLimits limits, Measurement measured, Comparison result, Usec now) {
    double before = measurement_rate(sizer->base);
    bool has_grown = sizer->size > sizer->trial_from;

    sizer->move = (Move){MOVE_KEPT, TAKE(sizer->trial_from), sizer->size, before, measurement_rate(measured)};
    sizer->usual = thinned(measurement_add(sizer->usual, measured), BASE_MAX);
    if (has_grown) {
        bool is_proportional = result.gain > PROPORTIONAL * result.step;
        sizer->base = measured;
        sizer->up = (Probe){now, PROBE_INTERVAL_MIN, is_proportional};
        sizer->down = (Probe){now + (is_proportional ? PROBE_DOWN_INTERVAL_MAX / 2 : 2 * PROBE_INTERVAL_MIN),
                              2 * PROBE_INTERVAL_MIN};
        if (sizer->size >= sizer->failed_at)
            sizer->failed_at = 0;
    } else {
        /* The base stays, so that small losses cannot add up on the way down. */
        sizer->down = (Probe){now, 2 * PROBE_INTERVAL_MIN, true};
        sizer->up.due = MAX(sizer->up.due, now + 2 * PROBE_INTERVAL_MIN);
    }
    probe(sizer, limits, has_grown ? MOVE_GAINED : MOVE_TRIAL, before, now);
}

/* A trial with too few workers costs throughput, so those take up only a small part of the time. */
static void undo_trial(Sizer *sizer, Measurement measured, Usec now) {
    Usec took = (Usec)(measured.time * SECOND);

    if (sizer->size > sizer->trial_from)
        postpone_growth(sizer, took, now);
    else
        postpone(&sizer->down, PROBE_DOWN_INTERVAL_MAX, sizer->down.is_bold ? took : 20 * took, now);
    make_move(sizer, MOVE_RETURNED, sizer->trial_from, measurement_rate(sizer->base),
              measurement_rate(measured), now);
}

static void judge_trial(Sizer *sizer, SizeLimits limits, Measurement measured, Usec now) {
    Comparison result = compare(sizer, measured);
    double surplus = result.gain - WORTHWHILE * result.step;
    bool is_clear = is_significant(MAX(surplus, -surplus), 2.5, result.variance);
    bool is_precise = is_significant(result.step, 7, result.variance);
    bool is_exhausted =
        3 * measurement_variance(measured) < measurement_variance(sizer->base) ||
        (measured.time > BASE_MAX / 2 && measured.jobs > 4 * (double)sizer->throughput.places &&
         measured.time > sizer->base.time);

    if (measured.time < TRIAL_MIN || !(is_clear || is_precise || is_exhausted))
        return;
    if (sizer->size > sizer->trial_from
            ? surplus > 0 && is_significant(result.gain, 1.5, result.variance)
            : surplus < 0 && is_significant(result.step - result.gain, 2.5, result.variance))
        keep_trial(sizer, limits, measured, result, now);
    else
        undo_trial(sizer, measured, now);
}

/* The first round at a size is disturbed by the change. It is good only for seeing that a climb goes on. */
static void warm_up(Sizer *sizer, SizeLimits limits, Measurement measured, Usec now) {
    if (sizer->trial_from && sizer->trial_from < sizer->size && !sizer->failed_at) {
        Comparison result = compare(sizer, measured);
        if (result.gain > PROPORTIONAL * result.step && is_significant(result.gain, 2, result.variance)) {
            keep_trial(sizer, limits, measured, result, now);
            return;
        }
    }
    sizer->is_warm = true;
    if (!sizer->trial_from && sizer->up.is_bold) {
        sizer->base = measured;
        sizer->usual = measurement_add(sizer->usual, measured);
        probe(sizer, limits, MOVE_TRIAL, measurement_rate(measured), now);
    } else {
        restart_measuring(sizer, now);
    }
}

static void hold(Sizer *sizer, SizeLimits limits, Measurement measured, Usec now) {
    if (measured.time < STEADY_MIN)
        return;
    if (sizer->base.jobs > 0) {
        double change = relative_difference(measurement_rate(measured), measurement_rate(sizer->base));
        change = MAX(change, -change);
        if (change > CHANGE_OF_LOAD &&
            is_significant(change, 3.5, measurement_variance(measured) + measurement_variance(sizer->base))) {
            /* This measurement is partly of the old load, so the trials wait for the next. */
            sizer->base = (Measurement){};
            sizer->down = (Probe){now, PROBE_INTERVAL_MIN};
            sizer->up = sizer->failed_at ? sizer->up : sizer->down;
            restart_measuring(sizer, now);
            return;
        }
    }
    sizer->base = thinned(measurement_add(sizer->base, measured), BASE_MAX / 2);
    sizer->usual = thinned(measurement_add(sizer->usual, measured), BASE_MAX);
    probe(sizer, limits, MOVE_TRIAL, measurement_rate(sizer->base), now);
}

static bool jobs_are_measurable(const Sizer *sizer, Usec now) {
    return sizer->last_end && sizer->job_time <= MEASURABLE_MAX &&
           (double)(now - sizer->last_end) < MAX(4 * sizer->job_time, SLOW_STEP);
}

static void step_slowly(Sizer *sizer, SizeLimits limits, Usec now) {
    if (sizer->throughput.all.time * SECOND < SLOW_STEP)
        return;

    int64_t peak = footprint_peak(&sizer->footprint);
    int64_t wanted = MIN(sizing_estimate(&sizer->sizing), sizer->size + MAX(sizer->size / 4, 1));
    int64_t size = allowed_growth(sizer, limits, wanted);
    bool is_rising = sizer->peak_at_step && peak - sizer->peak_at_step > peak / 10 &&
                     limits.memory.ample < 16 * sizer->size;
    bool is_unproven = !sizer->last_end && size > UNPROVEN_SIZE_MAX && sizer->slow_steps < UNPROVEN_STEPS;

    sizer->slow_steps++;
    sizer->peak_at_step = peak;
    sizer->trial_from = 0;
    sizer->base = (Measurement){};
    sizer->usual = measurement_add(sizer->usual, sizer->throughput.all);
    if (size > sizer->size && (is_rising || is_unproven))
        sizer->held_by = LIMIT_MEMORY_UNKNOWN;
    else if (size > sizer->size && !limits.has_frozen_jobs && (!sizer->failed_at || now >= sizer->up.due))
        jump(sizer, MOVE_CPUS_IDLE, size, 0, 0, now);
    throughput_restart(&sizer->throughput, now);
}

static void follow_backlog(Sizer *sizer, SizeLimits limits, Usec now) {
    Measurement measured = sizer->throughput.rounds;
    int64_t estimate = MAX(sizing_estimate(&sizer->sizing), limits.min);

    if (measurement_fails_more(sizer->throughput.all, sizer->usual))
        back_off_from_failures(sizer, limits, now);
    else if (estimate < sizer->size && sizer->sizing.samples >= SAMPLES_FOR_CROWDING)
        jump(sizer, MOVE_CPUS_CROWDED, estimate, 0, 0, now);
    else if (!jobs_are_measurable(sizer, now))
        step_slowly(sizer, limits, now);
    else if (measured.time < GLANCE_MIN)
        return;
    else if (!sizer->is_warm)
        warm_up(sizer, limits, measured, now);
    else if (sizer->trial_from)
        judge_trial(sizer, limits, measured, now);
    else
        hold(sizer, limits, measured, now);
}

bool sizer_decide(Sizer *sizer, SizeLimits limits, Usec now) {
    int64_t size = sizer->size, fitting = MAX(limits.memory.ample, limits.min);

    if (size > limits.memory.tight && size > fitting)
        jump(sizer, MOVE_MEMORY, fitting, 0, (double)footprint_peak(&sizer->footprint), now);
    else if (sizer->demand == DEMAND_BACKLOG && sizer->sizing.samples > 0)
        follow_backlog(sizer, limits, now);
    return sizer->size != size;
}

/* Sums samples of the machine's load and of the jobs' CPU time, and estimates the best pool size from
 * them. */
#include "core/sizing.h"

constexpr double SAMPLES_MIN = 10;
constexpr double SAMPLES_MAX = 120;
constexpr double JOBS_MIN = 4;
constexpr Usec BACKLOG_GAP_MAX = 2 * SECOND;
constexpr Usec ADVICE_LASTS = 10 * MINUTE;

/* Jobs do not block at evenly spread times, so a pool needs more workers than are blocked on average. */
constexpr double HEADROOM = 1.6;

constexpr double BUSY_SHARE = 0.85;
constexpr double FULL_SHARE = 0.95;
constexpr double PRESSURE_HIGH = 0.5;
constexpr double OTHER_PRESSURE_HIGH = 0.25;

/* The thing that jobs block on may itself be the bottleneck, so an estimate is at most this many times the
 * size. */
constexpr int64_t GROWTH_MAX = 32;

static void add_load(MachineLoad *sum, double kept, MachineLoad load) {
    sum->cpus = sum->cpus * kept + load.cpus;
    sum->busy = sum->busy * kept + load.busy;
    sum->runnable = sum->runnable * kept + load.runnable;
    sum->cpu_pressure = sum->cpu_pressure * kept + load.cpu_pressure;
    sum->io_pressure = sum->io_pressure * kept + load.io_pressure;
    sum->memory_pressure = sum->memory_pressure * kept + load.memory_pressure;
}

void sizing_note_load(Sizing *sizing, int64_t size, int64_t queued, MachineLoad load, Usec now) {
    if (sizing->size != size || now - sizing->sampled_at > BACKLOG_GAP_MAX)
        *sizing = (Sizing){.size = size};

    double kept = sizing->samples >= SAMPLES_MAX ? 0.5 : 1;
    add_load(&sizing->sum, kept, load);
    sizing->samples = sizing->samples * kept + 1;
    if (kept < 1 && sizing->jobs >= 4 * MAX(JOBS_MIN, (double)size)) {
        sizing->jobs *= kept;
        sizing->cpu_time *= kept;
        sizing->run_time *= kept;
    }
    sizing->backlog = MAX(sizing->backlog, queued);
    sizing->sampled_at = now;
}

void sizing_note_job(Sizing *sizing, Usec ran, Usec cpu_time, Usec now) {
    if (now - sizing->sampled_at > BACKLOG_GAP_MAX)
        return;
    sizing->jobs++;
    sizing->run_time += (double)ran;
    sizing->cpu_time += (double)cpu_time;
}

/* How many CPUs the pool's jobs keep busy. Until one has ended, all the work is taken to be theirs. */
static double cpus_used(const Sizing *sizing) {
    double busy = sizing->sum.busy / sizing->samples;
    double own = sizing->run_time > 0 ? sizing->cpu_time / sizing->run_time * (double)sizing->size : busy;

    return MAX(MIN(own, busy), 0.001);
}

static bool cpus_are_busy(const Sizing *sizing) {
    return sizing->sum.busy > BUSY_SHARE * sizing->sum.cpus;
}

/* On a busy machine, part of a job's time off the CPU is the wait for one. */
static double jobs_runnable(const Sizing *sizing) {
    double uses = cpus_used(sizing);

    return cpus_are_busy(sizing) ? MAX(sizing->sum.runnable * uses / sizing->sum.busy, uses) : uses;
}

static double best_size(const Sizing *sizing) {
    double cpus = sizing->sum.cpus / sizing->samples, busy = sizing->sum.busy / sizing->samples;
    double uses = cpus_used(sizing), could_use = cpus - MAX(busy - uses, 0);
    double blocked = MAX((double)sizing->size - jobs_runnable(sizing), 0);

    return MAX(could_use + HEADROOM * blocked * could_use / uses, 1);
}

bool sizing_fills_cpus(const Sizing *sizing) {
    double cpus = sizing->sum.cpus / sizing->samples;

    return sizing->sum.busy > FULL_SHARE * sizing->sum.cpus &&
           (cpus_used(sizing) > cpus / 2 || jobs_runnable(sizing) > cpus);
}

double sizing_cpu_load(const Sizing *sizing) {
    return 2 * cpus_used(sizing) * sizing->samples > sizing->sum.busy ? sizing->sum.busy / sizing->sum.cpus
                                                                      : 0;
}

bool sizing_lacks_memory(const Sizing *sizing) {
    return sizing->sum.memory_pressure > OTHER_PRESSURE_HIGH * sizing->samples;
}

int64_t sizing_estimate(const Sizing *sizing) {
    const MachineLoad *sum = &sizing->sum;
    double samples = sizing->samples, cpus = sum->cpus / samples;
    int64_t size = sizing->size, best = (int64_t)(best_size(sizing) + 0.5);

    if (cpus_are_busy(sizing)) {
        bool crowds = sizing->run_time > 0 && jobs_runnable(sizing) > 2 * cpus && 2 * best <= size;
        return crowds ? MIN(MAX(best, (int64_t)cpus), size) : size;
    }
    if (sum->cpu_pressure > PRESSURE_HIGH * samples || sum->io_pressure > OTHER_PRESSURE_HIGH * samples ||
        sizing_lacks_memory(sizing))
        return size;
    return MAX(MIN(best, MIN(GROWTH_MAX * size, size + sizing->backlog)), size);
}

Advice sizing_advise(const Sizing *sizing, int64_t size, int64_t size_max, Usec now) {
    if (sizing->size != size || sizing->samples < SAMPLES_MIN || sizing->jobs < MAX(JOBS_MIN, (double)size) ||
        sizing->run_time <= 0 || now - sizing->sampled_at > ADVICE_LASTS)
        return (Advice){};

    int64_t best = MIN(sizing_estimate(sizing), MAX(size_max, size));
    return (Advice){best < size || 2 * best >= 3 * size ? best : 0, sizing->cpu_time / sizing->run_time};
}

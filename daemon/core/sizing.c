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
constexpr double PRESSURE_HIGH = 0.5;
constexpr double OTHER_PRESSURE_HIGH = 0.25;

/* The thing that jobs block on may itself be the bottleneck, so advice multiplies the size by at most
 * this. */
constexpr int64_t GROWTH_MAX = 32;

static void add_load(MachineLoad *sum, double kept, MachineLoad load) {
    sum->cpus = sum->cpus * kept + load.cpus;
    sum->busy = sum->busy * kept + load.busy;
    sum->runnable = sum->runnable * kept + load.runnable;
    sum->cpu_pressure = sum->cpu_pressure * kept + load.cpu_pressure;
    sum->io_pressure = sum->io_pressure * kept + load.io_pressure;
    sum->memory_pressure = sum->memory_pressure * kept + load.memory_pressure;
    sum->memory_available = load.memory_available;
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

void sizing_note_job(Sizing *sizing, Usec ran, Usec cpu_time, int64_t peak_memory, Usec now) {
    if (now - sizing->sampled_at > BACKLOG_GAP_MAX)
        return;
    sizing->jobs++;
    sizing->run_time += (double)ran;
    sizing->cpu_time += (double)cpu_time;
    sizing->peak_memory = MAX(sizing->peak_memory, peak_memory);
}

static double best_size(const Sizing *sizing, double cpu_share) {
    const MachineLoad *sum = &sizing->sum;
    double size = (double)sizing->size, cpus = sum->cpus / sizing->samples,
           busy = sum->busy / sizing->samples;
    double uses = MAX(MIN(cpu_share * size, busy), 0.001), could_use = cpus - MAX(busy - uses, 0);

    /* On a busy machine, part of a job's time off the CPU is the wait for one. */
    double runnable = busy > BUSY_SHARE * cpus ? sum->runnable / sizing->samples * uses / busy : uses;
    double blocked = MAX(size - MAX(runnable, uses), 0);
    return MAX(could_use + HEADROOM * blocked * could_use / uses, 1);
}

Advice sizing_advise(const Sizing *sizing, int64_t size, int64_t size_max, Usec now) {
    const MachineLoad *sum = &sizing->sum;
    double samples = sizing->samples;

    if (sizing->size != size || samples < SAMPLES_MIN || sizing->jobs < MAX(JOBS_MIN, (double)size) ||
        sizing->run_time <= 0 || now - sizing->sampled_at > ADVICE_LASTS)
        return (Advice){};

    double cpu_share = sizing->cpu_time / sizing->run_time;
    int64_t best = (int64_t)(MIN(best_size(sizing, cpu_share), (double)size_max) + 0.5);
    bool cpus_are_short = sum->cpu_pressure > PRESSURE_HIGH * samples;
    if (sum->busy > BUSY_SHARE * sum->cpus) {
        bool crowds = cpus_are_short && sum->runnable > 2 * sum->cpus &&
                      cpu_share * (double)size > sum->busy / samples / 2;
        return (Advice){crowds && 2 * best <= size ? MAX(best, (int64_t)(sum->cpus / samples)) : 0,
                        cpu_share};
    }
    if (cpus_are_short || MAX(sum->io_pressure, sum->memory_pressure) > OTHER_PRESSURE_HIGH * samples)
        return (Advice){};
    best = MIN(best, MIN(GROWTH_MAX * size, size + sizing->backlog));
    best = MIN(best, size + sum->memory_available / 2 / MAX(sizing->peak_memory, 1));
    return (Advice){2 * best >= 3 * size ? best : 0, cpu_share};
}

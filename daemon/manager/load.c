/* Reads the kernel's counts from /proc, and compares them with the last. */
#include "manager/load.h"

#include <fcntl.h>
#include <sched.h>

#include "base/fd.h"
#include "base/process.h"
#include "exec/worker.h"

constexpr Usec INTERVAL = 250 * MSEC;

/* The fields of a cpu line in /proc/stat. Later fields are left out, because these already include them. */
constexpr int IDLE_FIELD = 3;
constexpr int IOWAIT_FIELD = 4;
constexpr int TICK_FIELDS = 8;

/* The number after `key` in the file, or 0. */
static int64_t read_number(const char *path, const char *key) {
    AUTO_BUFFER Buffer text = {};

    read_file_at(AT_FDCWD, path, MIB, &text);
    const char *found = strstr(buffer_text(&text), key);
    return found ? strtoll(found + strlen(key), nullptr, 10) : 0;
}

static LoadCounts read_counts(Usec now) {
    LoadCounts counts = {now, .cpu_stall = read_number("/proc/pressure/cpu", "total="),
                         .io_stall = read_number("/proc/pressure/io", "total="),
                         .memory_stall = read_number("/proc/pressure/memory", "total=")};
    AUTO_BUFFER Buffer text = {};
    cpu_set_t ours[16] = {};

    sched_getaffinity(0, sizeof ours, ours);
    read_file_at(AT_FDCWD, "/proc/stat", 16 * MIB, &text);
    const char *running = strstr(buffer_text(&text), "\nprocs_running ");
    counts.runnable = running ? strtoll(strchr(running, ' '), nullptr, 10) - 1 : -1;
    for (char *at = text.data; at && (at = strstr(at, "\ncpu"));) {
        bool is_ours = CPU_ISSET_S(strtoul(at + strlen("\ncpu"), &at, 10), sizeof ours, ours);
        counts.cpus += is_ours;
        counts.runnable = is_ours ? counts.runnable : -1;
        for (int field = 0; is_ours && field < TICK_FIELDS; field++) {
            int64_t ticks = strtoll(at, &at, 10);
            counts.ticks += ticks;
            counts.idle_ticks += field == IDLE_FIELD || field == IOWAIT_FIELD ? ticks : 0;
        }
    }
    return counts;
}

static MachineLoad load_between(const LoadCounts *then, const LoadCounts *now) {
    double time = (double)(now->time - then->time), cpus = (double)now->cpus;

    return (MachineLoad){
        cpus,
        cpus * (1 - (double)(now->idle_ticks - then->idle_ticks) / (double)MAX(now->ticks - then->ticks, 1)),
        (double)now->runnable,
        (double)(now->cpu_stall - then->cpu_stall) / time,
        (double)(now->io_stall - then->io_stall) / time,
        (double)(now->memory_stall - then->memory_stall) / time,
        read_number("/proc/meminfo", "MemAvailable:") * KIB};
}

/* Under cpu_max, a job that is held back would look as if it waited for something else. */
static bool has_backlog(const Pool *pool) {
    int64_t max = pool_places(pool);

    return pool->queue.size > 0 && max > 0 && pool->running == max && !pool->paused &&
           pool->limits.concurrency == 1 && pool->limits.rate.count == 0 && pool->blocked_parents == 0 &&
           pool->limits.job.cpu_max == UNLIMITED;
}

/* A payload has no CPU time of its own, so each interval of a handler counts as a job. */
static void note_handlers(Pool *pool, Usec since, Usec now) {
    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool) {
        WorkerThread *thread = worker->thread;
        ProcessUsage usage = thread->handler && worker->phase == WORKER_READY ? process_usage(thread->handler)
                                                                              : (ProcessUsage){};
        if (usage.memory > 0 && thread->cpu_seen_at == since)
            sizing_note_job(&pool->sizing, now - since, usage.cpu_time - thread->cpu_seen, usage.memory, now);
        thread->cpu_seen = usage.cpu_time;
        thread->cpu_seen_at = usage.memory > 0 ? now : 0;
    }
}

/* Returns when the next sample is due. Even the first is put off, so that a short backlog costs nothing. */
static Usec sample(LoadCounts *last, const Scheduler *scheduler) {
    bool wanted = false;

    if (last->time && scheduler->now < last->time + INTERVAL)
        return last->time + INTERVAL;
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        wanted |= has_backlog(pool);
    if (!wanted || !last->time) {
        *last = (LoadCounts){wanted ? scheduler->now : 0};
        return wanted ? last->time + INTERVAL : NEVER;
    }

    LoadCounts counts = read_counts(scheduler->now);
    MachineLoad load = load_between(last, &counts);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (last->cpus > 0 && has_backlog(pool) && pool->reserved == 0) {
            sizing_note_load(&pool->sizing, pool->running, pool->queue.size, load, scheduler->now);
            note_handlers(pool, last->time, scheduler->now);
        }
    *last = counts;
    return last->time + INTERVAL;
}

void load_sampler_update(LoadSampler *sampler) {
    timer_set(&sampler->timer, sample(&sampler->last, sampler->scheduler));
}

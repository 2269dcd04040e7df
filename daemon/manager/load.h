/* Samples how busy the machine is while some pool has a backlog. core/sizing.h turns that into advice. */
#pragma once

#include "core/scheduler.h"
#include "manager/events.h"
#include "manager/instance.h"
#include "manager/timer.h"

/* The kernel's counts at one time. */
typedef struct LoadCounts {
    Usec time;
    int64_t cpus, ticks, idle_ticks;
    int64_t runnable; /* -1 unless the daemon may use every CPU */
    Usec cpu_stall, io_stall, memory_stall;
} LoadCounts;

typedef struct LoadSampler {
    const Instance *instance;
    Scheduler *scheduler;
    const Events *events;
    Timer timer;
    LoadCounts last;
} LoadSampler;

/* It is called after every event, and takes a sample if one is due. */
void load_sampler_update(LoadSampler *sampler);

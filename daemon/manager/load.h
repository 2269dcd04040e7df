/* Samples the machine and the pools' workers while some pool wants that, and announces each pool that then
 * changes its size. core/autosize.h decides. */
#pragma once

#include "core/scheduler.h"
#include "manager/events.h"
#include "manager/instance.h"
#include "manager/machine.h"
#include "manager/timer.h"

typedef struct LoadSampler {
    const Instance *instance;
    Scheduler *scheduler;
    const Events *events;
    Timer timer;
    MachineCounts last; /* all zeros while no pool wants samples */
    Usec interval;
    Usec workers_seen_at, workers_due;
} LoadSampler;

/* It is called after every event, and takes a sample if one is due. */
void load_sampler_update(LoadSampler *sampler);

/* Advice on a pool's size, from what is measured while it has a backlog.
 *
 * A worker's job is on a CPU, waiting for one, or blocked on something else. The pool needs a worker for each
 * CPU that it can have, and one for each job that is blocked at the rate that those CPUs allow. */
#pragma once

#include "base/units.h"

/* The machine over a moment. */
typedef struct MachineLoad {
    double cpus, busy; /* that the daemon may use, and how many of them were at work */
    double runnable;   /* threads that were on a CPU or waiting for one; -1 if it is not known */

    /* The share of the time in which something was held up for want of each. */
    double cpu_pressure, io_pressure, memory_pressure;
    int64_t memory_available;
} MachineLoad;

typedef struct Sizing {
    int64_t size; /* the max_workers that this is about */
    double samples, jobs;
    MachineLoad sum;
    double cpu_time, run_time; /* of its jobs */
    int64_t peak_memory, backlog;
    Usec sampled_at;
} Sizing;

/* Call this only while every worker is busy and jobs are queued. */
void sizing_note_load(Sizing *sizing, int64_t size, int64_t queued, MachineLoad load, Usec now);
void sizing_note_job(Sizing *sizing, Usec ran, Usec cpu_time, int64_t peak_memory, Usec now);

typedef struct Advice {
    int64_t size;     /* the advised max_workers; 0 if the present one is right, or if unknown */
    double cpu_share; /* of a job's time */
} Advice;

Advice sizing_advise(const Sizing *sizing, int64_t size, int64_t size_max, Usec now);

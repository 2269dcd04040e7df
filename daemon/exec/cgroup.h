/* The cgroup that a worker's runner and its jobs are in.
 *
 * Making one costs a good part of a short job, so it serves job after job for as long as the limits stay
 * the same and nothing has happened in it that would count against the next. */
#pragma once

#include "core/record.h"
#include "core/settings.h"

typedef struct Cgroup {
    char *name; /* NULL if there is none, and then the functions below do nothing */
    int tree, directory;
    int cpu_stat, memory_peak, pids_events; /* -1 if the kernel has no such file */
    JobLimits limits;
    Usec cpu_time; /* of earlier jobs */
    bool spent;
} Cgroup;

int cgroup_create(Cgroup *cgroup, int tree, const char *worker, JobLimits limits);
void cgroup_destroy(Cgroup *cgroup);
bool cgroup_suits(const Cgroup *cgroup, JobLimits limits);

/* Kills the runner too. Returns whether it could. */
bool cgroup_kill(Cgroup *cgroup);

/* The descriptor that has POLLPRI when a fork may have been refused, or -1. */
int cgroup_alarm(const Cgroup *cgroup);
bool cgroup_refused_a_task(Cgroup *cgroup);

/* Corrects what the job used, and fails it if it ran into a limit. */
void cgroup_account(Cgroup *cgroup, Outcome *outcome);

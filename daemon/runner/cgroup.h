/* The cgroup that holds a runner's jobs. The runner stays outside, so that it outlives a job that is killed
 * for its memory, and is not counted as part of it.
 *
 * Creating a cgroup takes a good part of the time of a short job. So one cgroup is reused for job after
 * job, as long as the limits stay the same and no job has left anything in it that would count against the
 * next. Otherwise it is marked as `spent`, and is replaced before the next job. */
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

/* Kills every process in the cgroup. */
void cgroup_kill(Cgroup *cgroup);

/* Returns whether there is a cgroup, and it took the setting. Its processes notice nothing. */
bool cgroup_freeze(const Cgroup *cgroup, bool frozen);

/* Returns the descriptor that signals POLLPRI when a fork may have been refused, or -1. */
int cgroup_fork_limit_fd(const Cgroup *cgroup);
bool cgroup_refused_a_task(Cgroup *cgroup);

/* Corrects the outcome's CPU time and peak memory from the cgroup's counters, and fails the job if it ran
 * into a limit. */
void cgroup_account(Cgroup *cgroup, Outcome *outcome);

/* For the daemon: both kill what is left in the cgroups of runners that have gone, and remove those cgroups.
 */
void cgroups_remove_of(int tree, pid_t runner);
void cgroups_remove_except(int tree, const IdSet *runners);

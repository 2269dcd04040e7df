/* A scheduler on simulated time, with a record of what it has asked for. */
#pragma once

#include "core/scheduler.h"

typedef struct World {
    Scheduler scheduler;
    Usec due;               /* from the last tick */
    bool workers_hang_back; /* they stay starting until the test says otherwise */
    IdSet started, ended_unstarted;
    JobId last_started;
    int last_signal;
    int waits_ended;
} World;

/* `config` is the text of a wpd.conf. */
void world_init(World *world, const char *config);
void world_free(World *world);

/* Ticks and carries out actions until there are no more. */
void world_settle(World *world);
void world_pass(World *world, Usec time);

Pool *world_pool(const World *world, const char *name);
Job *world_job(const World *world, JobId id);
JobId world_submit(World *world, const char *pool);
void world_finish(World *world, JobId id);

/* A scheduler on simulated time, with a record of what it has asked for. */
#pragma once

#include "core/scheduler.h"

typedef struct Dependency {
    JobId job, on;
    bool needs_success;
} Dependency;

/* What has to limit a pool's starts, kept apart from the scheduler's own record. */
typedef struct StartLog {
    ARRAY_OF(Usec) times; /* since the settings last changed */
    Usec throttled_until;
} StartLog;

/* What the store would know about a map. Its label is its own. */
typedef struct StoredMap {
    IdSet jobs;
    InputState input;
} StoredMap;

typedef struct MapDependency {
    JobId job;
    BatchId on;
    bool needs_success;
} MapDependency;

typedef struct World {
    Scheduler scheduler;
    Settings settings;
    Usec due;               /* from the last tick */
    bool workers_hang_back; /* they stay starting until the test says otherwise */
    IdSet started, ended_unstarted;
    IdSet barred; /* jobs that must not start any more, as they are being cancelled */
    IdSet paused, unsuccessful, retried;
    ARRAY_OF(Dependency) dependencies;        /* are checked whenever a job starts */
    ARRAY_OF(StoredMap) maps;                 /* the first has the id FIRST_MAP */
    ARRAY_OF(MapDependency) map_dependencies; /* are checked too */
    ARRAY_OF(LabelEdge *) unanswered;
    StartLog start_logs['z' - 'a' + 1]; /* by the first letter of the pool */
    int halts, skipped;
    JobId last_started;
    int last_signal;
    int waits_ended;
    int64_t finished;
    Usec last_activity; /* of any job */
} World;

#define AUTO_WORLD CLEANUP(world_free)

/* Makes a pool one of handlers, whoever runs the tests. */
#define HANDLER "handler = \"true\"; user = \"ME\";"

/* `config` is the text of a wpd.conf. */
void world_init(World *world, const char *config);
bool world_reload(World *world, const char *config); /* returns whether it was accepted */
void world_free(World *world);

/* Overwrites the scheduler and the settings with new ones, and does not tick. */
void world_configure_anew(World *world, const char *config);

void world_forget_starts(World *world);

constexpr int FIRST_MAP = 1000;
StoredMap *world_map(const World *world, BatchId id);
void world_depend_on_map(World *world, Gate *gate, BatchId map, bool needs_success);

/* Answers the checks of labels that have been asked for. Returns whether there were any. */
bool world_check_labels(World *world);

/* Ticks and carries out actions until there are no more. */
void world_settle(World *world);
void world_pass(World *world, Usec time);

Pool *world_pool(const World *world, const char *name);
Job *world_job(const World *world, JobId id);
Subqueue *world_subqueue(World *world, Pool *pool, uid_t user, const char *need); /* `need` may be NULL */
JobId world_submit_needing(World *world, const char *pool, const char *need);
JobId world_admit(World *world, const Admission *admission);
JobId world_submit(World *world, const char *pool);
AttemptEnd world_report(World *world, Attempt *attempt, AttemptReport report);
void world_end_attempt(World *world, Attempt *attempt);
void world_finish(World *world, JobId id);

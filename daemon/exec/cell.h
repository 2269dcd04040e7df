/* A worker's runner in its cgroup: where its processes start, under their limits and as their user. */
#pragma once

#include "exec/cgroup.h"
#include "exec/order.h"
#include "exec/runner.h"
#include "exec/worker.h"

enum {
    CELL_FDS = 2
};

typedef enum CellEvent {
    CELL_QUIET,
    CELL_STARTED,
    CELL_LINGERING, /* the program has ended, and some of its descendants have not */
    CELL_ENDED,
} CellEvent;

typedef struct Cell {
    WorkerThread *worker;
    Runner runner;
    Cgroup cgroup;

    /* The nice value of the runner's autogroup, the one that it should have, and when to try to set that. */
    int64_t nice, wanted_nice;
    Usec renice_at;

    /* Of what was launched last. */
    bool busy;
    Buffer words; /* as sent to the runner */
    News news;    /* the latest */
    bool doomed;  /* the runner was killed along with it */
    bool lost;    /* the runner was killed by another */

    /* The last batch's submitter, as its account stood a moment ago. */
    BatchId batch;
    Usec looked_up;
    Identity identity;
    char *user_name;
    bool changes_user; /* it is not the daemon's own identity */
} Cell;

int cell_open(Cell *cell, WorkerThread *worker);
void cell_close(Cell *cell);

/* Looks up whom the batch's processes run as. */
StartFailure cell_admit(Cell *cell, const Batch *batch);

/* After cell_admit(). */
StartFailure cell_launch(Cell *cell, const Launch *launch);

void cell_signal(Cell *cell, int signal, SignalReach reach);

/* Returns the time at which cell_proceed() is due even if no descriptor is ready. */
Usec cell_prepare(const Cell *cell, struct pollfd fds[CELL_FDS]);
CellEvent cell_proceed(Cell *cell, const struct pollfd fds[CELL_FDS]);

/* How the program has ended. The second is for when all has, and adds what the cgroup knows. */
void cell_describe(const Cell *cell, Outcome *outcome);
void cell_conclude(Cell *cell, Outcome *outcome);

/* A worker's runner in its cgroup: where its processes start, under their limits and as their user. */
#pragma once

#include "exec/cgroup.h"
#include "exec/runner.h"
#include "exec/worker.h"

typedef struct Cell {
    WorkerThread *worker;
    Runner runner;
    Cgroup cgroup;
    int64_t nice; /* of the runner's autogroup */

    /* The last batch's submitter, as its account stood a moment ago. */
    BatchId batch;
    Usec looked_up;
    Identity identity;
    char *user_name;
    bool changes_user; /* it is not the daemon's own identity */
} Cell;

int cell_open(Cell *cell, WorkerThread *worker);
void cell_close(Cell *cell);

/* After the runner has died: returns when all that was below it has too. */
void cell_clear(Cell *cell);

/* Looks up whom the batch's processes run as. */
StartFailure cell_admit(Cell *cell, const Batch *batch);

/* After cell_admit(). `words` are as runner/protocol.h describes. */
StartFailure cell_launch(Cell *cell, Order order, const Buffer *words, const FdList *streams,
                         JobLimits limits);

/* Returns whether the signal takes the runner with it. */
bool cell_signal(Cell *cell, int signal, SignalReach reach);

/* The steps from SIGTERM to the exit. */
#pragma once

#include "base/units.h"

typedef struct Manager Manager;

typedef enum ShutdownPhase {
    PHASE_SERVING,    /* which lasts while running jobs drain */
    PHASE_ANSWERING,  /* no job runs; clients fetch the last outcomes and their output */
    PHASE_HANGING_UP, /* what closed connections leave behind is stored */
    PHASE_DONE,
} ShutdownPhase;

typedef struct Shutdown {
    ShutdownPhase phase;
    Usec answer_until, last_answer;
} Shutdown;

void shutdown_begin(Manager *manager);

/* Returns whether it took a step. It may bring `due` forward. */
bool shutdown_advance(Manager *manager, Usec *due);

/* The steps from SIGTERM or SIGUSR2 to the exit. */
#pragma once

#include "control/server.h"
#include "manager/execution.h"
#include "manager/pins.h"

typedef enum ShutdownPhase {
    PHASE_SERVING,    /* which lasts while running jobs drain */
    PHASE_ANSWERING,  /* no job starts; clients fetch the last outcomes and their output */
    PHASE_HANGING_UP, /* what closed connections leave behind is stored */
    PHASE_DONE,
} ShutdownPhase;

typedef struct Shutdown {
    const Instance *instance;
    Scheduler *scheduler;
    Store *store;
    Server *server;
    Executor *executor;
    Pins *pins;

    Timer timer;
    ShutdownPhase phase;
    Usec answer_until, last_answer;
} Shutdown;

/* Listens for SIGTERM, SIGINT and SIGUSR2. The fields above `timer` have to be set. */
int shutdown_init(Shutdown *shutdown, sd_event *event);

/* Makes the daemon exit, and leave its running commands for the next one. */
void shutdown_restart(Shutdown *shutdown);

/* It is called after every event. Returns whether it has gone on to the next phase. */
bool shutdown_advance(Shutdown *shutdown);

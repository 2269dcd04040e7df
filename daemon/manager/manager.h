/* The main thread's event loop, and the parts that it is made of.
 *
 * Each part owns its state and its timer, and is handed the few other parts that it needs when it is set up.
 * Only manager.c, the start-up in restore.c, and the socket's methods see the whole. Nothing here is touched
 * by another thread, unless its comment says so. */
#pragma once

#include "control/server.h"
#include "core/scheduler.h"
#include "manager/early_start.h"
#include "manager/hooks.h"
#include "manager/load.h"
#include "manager/notify.h"
#include "manager/open_inputs.h"
#include "manager/reload.h"
#include "manager/shutdown.h"
#include "manager/submission.h"
#include "manager/trim.h"
#include "manager/workers.h"

struct Manager {
    Instance *instance;
    Config *config; /* in force */
    Usec started;   /* by the wall clock */

    sd_event *event;
    Mailbox reports, completions; /* workers and the store's threads post to these */
    Timer timer;                  /* for the scheduler's next tick, and the server's */
    Scheduler scheduler;
    Store *store;
    Server server;

    /* The way of a job. */
    Submissions submissions;
    EarlyStarts early_starts;
    OpenInputs open_inputs;
    Attachments attachments;
    Workers workers;
    Executor executor;
    Outcomes outcomes;
    Hooks hooks;
    Observers observers;
    Events events;

    /* What is kept, and for whom. */
    Users users;
    Pins pins;
    CleanerContext cleaner_context;
    Retention retention;

    /* The daemon itself. */
    Reloader reloader;
    Shutdown shutdown;
    Notifier notifier;
    LoadSampler load_sampler;
    Trimmer trimmer;
};

/* Runs the daemon until it is told to stop, and returns its exit code. */
int manager_run(Instance *instance, Config *config, void (*dispatch)(Call *call));

/* Carries out the scheduler's actions, and returns whether there were any. It follows every event. */
bool manager_act(Manager *manager);

/* The main thread's state. Here events meet the scheduler, and its actions are carried out. */
#pragma once

#include "control/server.h"
#include "core/scheduler.h"
#include "manager/gather.h"
#include "manager/instance.h"
#include "store/store.h"

typedef struct Ending Ending;

typedef enum ManagerPhase {
    PHASE_SERVING,    /* which lasts while running jobs drain at a stop */
    PHASE_ANSWERING,  /* no worker is left; calls in progress get their answers */
    PHASE_HANGING_UP, /* what closed connections leave behind is stored */
    PHASE_DONE,
} ManagerPhase;

struct Manager {
    Instance *instance;
    ManagerPhase phase;
    Usec started;
    sd_event *event;
    sd_event_source *timer;
    Usec timer_due;
    Mailbox reports, completions;

    Scheduler scheduler;
    Store *store;
    Server server;
    Gather gather;
    unsigned events_since_trim;
    Usec trim_at;

    BatchId last_batch;
    List observers, attachments, feeds;
    Ending *latest_ending;
    IdSet interrupted; /* lately, for `status` */
    int start_error;   /* why the last worker failed to start */
    LogLimit failure_log, worker_log;
};

/* Runs the daemon until it is told to stop, and returns its exit code. */
int manager_run(Instance *instance, const Settings *settings, void (*dispatch)(Call *call));

/* Carries out the scheduler's actions. It follows every event. Returns whether there were any. */
bool manager_act(Manager *manager);

/* Someone who wants to know when the store has news of a batch or of a job. */
typedef struct Observer {
    ListNode node;
    BatchId batch;
    JobId job;
    void (*notify)(struct Observer *observer); /* it may remove itself from `observers`, and no other */
} Observer;

/* 0 for both notifies every observer. */
void manager_notify(Manager *manager, BatchId batch, JobId job);

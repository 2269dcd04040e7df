/* The main thread's state. Here events meet the scheduler, and its actions are carried out. */
#pragma once

#include "control/server.h"
#include "core/scheduler.h"
#include "manager/group_commit.h"
#include "manager/instance.h"
#include "manager/load.h"
#include "manager/notify.h"
#include "manager/observers.h"
#include "manager/pins.h"
#include "manager/reload.h"
#include "manager/retention.h"
#include "manager/shutdown.h"
#include "manager/users.h"
#include "store/store.h"

typedef struct Ending Ending;

/* A worker whose thread exited unexpectedly. */
typedef struct Death {
    Usec time;
    char worker[sizeof((Worker){0}.name)];
} Death;

struct Manager {
    Instance *instance;
    Config *config; /* in force */
    Reloader reloader;
    Notifier notifier;
    Shutdown shutdown;
    Usec started, up_since; /* by the wall clock and the monotonic one */
    sd_event *event;
    sd_event_source *timer;
    Usec timer_due;
    Mailbox reports, completions;

    Scheduler scheduler;
    Store *store;
    Server server;
    GroupCommit group_commit;
    int64_t jobs_assigned;          /* that are with their workers */
    atomic_size_t unstored_results; /* in bytes */
    unsigned events_since_trim;
    Usec trim_at;

    BatchId last_batch;
    List observers, attachments, open_inputs, abandoned, subscribers;
    List named_submissions; /* see methods/submission.h */
    Pins pins;
    Users users;
    IdSet orphaned_batches; /* that were open when the last daemon went */
    Retention retention;
    LoadCounts load;
    Ending *latest_ending;
    List joinable_endings;
    IdSet interrupted; /* lately, for `status` */
    int start_error;   /* why the last worker failed to start */
    Death last_death;
    LogLimit failure_log, worker_log;
};

/* Runs the daemon until it is told to stop, and returns its exit code. */
int manager_run(Instance *instance, Config *config, void (*dispatch)(Call *call));

/* Carries out the scheduler's actions. It follows every event. Returns whether there were any. */
bool manager_act(Manager *manager);

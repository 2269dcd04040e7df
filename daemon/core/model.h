/* All that the scheduler knows, and the actions that it asks for.
 *
 * This is the bottom of core/: the rules in the other files work on this state, and core/scheduler.h is the
 * front that the rest of the daemon uses. Code outside core/ may read these fields, and never writes them. */
#pragma once

#include "core/admission.h"
#include "core/attempt.h"
#include "core/batch.h"
#include "core/gate.h"
#include "core/group.h"
#include "core/record.h"

/* Each comment names the fields of Action that are set, and the event that answers it. */
typedef enum ActionKind {
    ACTION_START_WORKER,  /* `worker`; scheduler_worker_ready() or scheduler_worker_gone() */
    ACTION_STOP_WORKER,   /* `worker`; scheduler_worker_gone() */
    ACTION_SIGNAL_WORKER, /* `worker`, `signal`, and the `job` and its `stop_reason`, or 0 for the handler */
    ACTION_WRITE_OFF_WORKER, /* `worker`, which has leaked */
    ACTION_START_JOB,        /* `attempt`; scheduler_attempt_launched(), and later scheduler_end_attempt() */
    ACTION_CHECK_JOB,        /* `attempt`; scheduler_attempt_was_active(), at once */
    ACTION_UPDATE_JOB, /* `job` is a running command that has been paused, resumed or given another timeout */
    ACTION_ABANDON_JOB, /* `attempt`, whose worker has leaked; scheduler_end_attempt(), at once */
    ACTION_RECORD_STOP, /* `job` is not to be tried again for `stop_reason`, even after a crash */
    ACTION_HALT_BATCH,  /* `batch` takes no more jobs; the action holds a reference to it */
    ACTION_END_JOB,     /* `job` of `pool` has ended unstarted, for `stop_reason` and `cause` */
    ACTION_CHECK_LABEL, /* `label_edge`; scheduler_label_checked() */
    ACTION_END_WAIT,    /* `wait` is over */
    ACTION_RENEW_WAIT,  /* `wait` has been withdrawn, as it can no longer end; scheduler_begin_wait() */
    ACTION_ADMIT,       /* `admission` has room; scheduler_submit() and scheduler_leave_line() */
} ActionKind;

typedef struct Action {
    ActionKind kind;
    union {
        Worker *worker;
        Attempt *attempt;
        LiveBatch *batch;
        LabelEdge *label_edge;
        Wait *wait;
        Admission *admission;
        const Pool *pool;
    };
    JobId job;
    int signal;
    StopReason stop_reason;
    JobId cause; /* the dependency for which a job is skipped, or 0 */
} Action;

struct Scheduler {
    Usec now;
    List pools, resources, users;
    Tree jobs; /* all unfinished ones, by id */
    JobId last_id;
    int64_t starts; /* how many attempts there have been, which orders users by when they were last served */

    Tree deadlines;       /* see core/deadline.h */
    Tree waits;           /* see core/wait.h */
    List blocked_parents; /* attempts, in the order in which they began to wait; see core/nesting.h */
    Tree batches;         /* see core/batch.h */
    List cancellations;   /* see core/cancel.h */
    int64_t suspects_running, isolated_running; /* see core/suspect.h */
    unsigned random_state;                      /* for the jitter of retries */

    /* See core/gate.h. */
    List gates, fixed_gates, label_edges;
    Tree edges, label_edges_by_job, due_gates;
    int64_t gates_made;

    bool has_moved_jobs; /* so the jobs of a batch may be in different subqueues */

    /* See scheduler_take_step(). */
    int64_t steps;
    Usec steps_at;

    int64_t max_total_workers;
    int64_t worker_count;                    /* of all pools, in every phase */
    int64_t workers_leaving, workers_leaked; /* among those */
    int64_t workers_started;

    /* See core/dispatch.h. */
    int subqueues_looked_at;         /* at the front of each set */
    bool parked_are_awake;           /* parked subqueues get turns next time, even if nothing has changed */
    bool job_starved, child_starved; /* at the last dispatch, a job or a child lacked only a worker */
    const Admission *admitted;       /* by the last tick, until it has submitted a job */

    Usec stop_timeout, stop_deadline;
    bool disk_is_full; /* no job starts, because its output would be lost */
    bool stopping;
    bool leaves_commands; /* the stop is for a restart, so running commands are left to the next daemon */
    bool closed;          /* the daemon is about to exit, and turns away those who wait for room */

    ARRAY_OF(Action) actions;
    size_t actions_taken;
};

/* Whether max_total_workers is reached, with no worker about to leave. */
static inline bool scheduler_is_at_cap(const Scheduler *scheduler) {
    return scheduler->worker_count - scheduler->workers_leaving >= scheduler->max_total_workers;
}

/* As after a reload that lowered it. */
static inline bool scheduler_is_over_cap(const Scheduler *scheduler) {
    return scheduler->worker_count - scheduler->workers_leaving > scheduler->max_total_workers;
}

/* Whether the daemon is about to exit, and to leave its commands and its clients to the next one. */
static inline bool scheduler_is_restarting(const Scheduler *scheduler) {
    return scheduler->closed && scheduler->leaves_commands;
}

Pool *scheduler_find_pool(const Scheduler *scheduler, const char *name);
Job *scheduler_find_job(const Scheduler *scheduler, JobId id);

/* The unfinished job with the least id from `id` on, or NULL. */
Job *scheduler_job_from(const Scheduler *scheduler, JobId id);

/* The unfinished member of `jobs` with the least id from `from` on, or NULL. */
Job *scheduler_job_among(const Scheduler *scheduler, const IdSet *jobs, JobId from);

/* Finds the pool or makes it. The store may know a pool that the file no longer has. */
Pool *scheduler_restore_pool(Scheduler *scheduler, const char *name);

/* Finds the subqueue or makes it, and returns a reference. */
Subqueue *scheduler_subqueue(Scheduler *scheduler, const char *pool, uid_t user, const Words *needs,
                             JobKind kind);

static inline Subqueue *batch_subqueue(Scheduler *scheduler, const Batch *batch) {
    return scheduler_subqueue(scheduler, batch->pool, batch->owner.uid, &batch->needs, batch->kind);
}

/* For the rest of the core. */
void scheduler_emit(Scheduler *scheduler, Action action);
void scheduler_drop_pool(Scheduler *scheduler, Pool *pool); /* one that has no job and no worker */

/* For when settings have changed what subqueues need, or what they can ever get. */
void scheduler_unpark_all(Scheduler *scheduler);

/* Whether a tick may release or cancel one more job, before the event loop has its turn. */
bool scheduler_take_step(Scheduler *scheduler);

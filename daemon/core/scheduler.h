/* The policy: which job runs where, and when workers and jobs end.
 *
 * It does no I/O and reads no clock. Its caller sets `now`, reports an event, and carries out the actions
 * that follow before reporting another. Before it sleeps it calls scheduler_tick(), which does what is
 * due and says when to call again, until a tick brings no action. */
#pragma once

#include "base/words.h"
#include "core/admission.h"
#include "core/attempt.h"
#include "core/batch.h"
#include "core/gate.h"
#include "core/record.h"

typedef enum ActionKind {
    ACTION_START_WORKER, /* answered by scheduler_worker_ready() or scheduler_worker_gone() */
    ACTION_STOP_WORKER,  /* answered by scheduler_worker_gone() */
    ACTION_START_JOB,    /* answered by scheduler_attempt_launched() and scheduler_attempt_ended() */
    ACTION_CHECK_JOB,    /* answered at once by scheduler_attempt_was_active() */
    ACTION_RECORD_STOP,  /* it is not to be tried again, even if the daemon crashes before it ends */
    ACTION_HALT_BATCH,   /* the same for its `jobs`, and it takes no more; the action holds a reference */
    ACTION_SIGNAL_WORKER,
    ACTION_WRITE_OFF_WORKER,
    ACTION_ABANDON_JOB, /* its worker has leaked; answered at once as if it had ended, or returned */
    ACTION_END_JOB,     /* it never started */
    ACTION_END_WAIT,
    ACTION_ADMIT, /* submit again, and leave the line if that succeeds */
} ActionKind;

typedef struct Action {
    ActionKind kind;
    union {
        Worker *worker;
        Attempt *attempt;
        JobId job;
        LiveBatch *batch;
        Wait *wait;
        Admission *admission;
    };
    int signal;
    StopReason stop_reason;
    JobId cause;      /* why it is skipped */
    const Pool *pool; /* of a job that never started */
} Action;

/* Jobs that are being cancelled a few at a time, of which none may start meanwhile. */
typedef struct Ban {
    ListNode node;
    const IdSet *jobs;
} Ban;

struct Scheduler {
    Usec now;
    List pools, resources, users;
    List blocked_parents; /* attempts, in the order in which they began to wait */
    Tree jobs, deadlines, waits;
    List bans;
    Tree batches; /* see core/batch.h */
    List halts;
    int64_t suspects_running, isolated_running; /* see core/suspect.h */

    /* See scheduler_take_step(). */
    int64_t steps;
    Usec steps_at;

    /* See core/gate.h. */
    List gates;
    Tree edges, due_gates;
    int64_t gates_made;

    JobId last_id;
    int64_t starts;
    int64_t max_total_workers;
    int64_t worker_count, workers_leaving, workers_leaked, workers_started;
    int subqueues_looked_at;         /* at the front of each set; see core/dispatch.h */
    bool parked_are_awake;           /* they get turns at the next dispatch, even if nothing has changed */
    bool job_starved, child_starved; /* at the last dispatch, one lacked only a worker */
    Usec stop_timeout, stop_deadline;
    bool disk_is_full; /* so no job starts, as its output would be lost */
    bool stopping;
    bool closed; /* the daemon is about to exit, and turns away those who wait for room */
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

void scheduler_init(Scheduler *scheduler);
void scheduler_free(Scheduler *scheduler);

Pool *scheduler_find_pool(const Scheduler *scheduler, const char *name);
Job *scheduler_find_job(const Scheduler *scheduler, JobId id);
Job *scheduler_job_from(const Scheduler *scheduler, JobId id);

/* The unfinished member of `jobs` with the least id from `from` on, or NULL. */
Job *scheduler_job_among(const Scheduler *scheduler, const IdSet *jobs, JobId from);

/* At start-up: a pool that the store knows, whether or not the file still has it. */
Pool *scheduler_restore_pool(Scheduler *scheduler, const char *name);

/* Returns a reference. `needs` are words. */
Subqueue *scheduler_subqueue(Scheduler *scheduler, const char *pool, uid_t user, const Words *needs,
                             bool payloads);

static inline Subqueue *batch_subqueue(Scheduler *scheduler, const Batch *batch) {
    return scheduler_subqueue(scheduler, batch->pool, batch->owner.uid, &batch->needs, batch->payloads);
}

/* Returns whether the job has ended by this, and is freed. If not, it is being stopped. */
bool scheduler_cancel(Scheduler *scheduler, Job *job, StopReason stop_reason);

/* The job must not have started. */
void scheduler_set_priority(Job *job, int32_t priority);

/* Starts no more jobs, and gives those that run stop_timeout. A second call ends that time. */
void scheduler_stop(Scheduler *scheduler);

Usec scheduler_tick(Scheduler *scheduler);
bool scheduler_next_action(Scheduler *scheduler, Action *action);

/* For the rest of the core. */
void scheduler_emit(Scheduler *scheduler, Action action);
void scheduler_drop_pool(Scheduler *scheduler, Pool *pool); /* which has never had a job, or at the end */

/* Whether there is time to release or cancel one more job by itself, before the caller has a turn. */
bool scheduler_take_step(Scheduler *scheduler);

bool job_is_banned(const Scheduler *scheduler, const Job *job);
void scheduler_end_unstarted(Scheduler *scheduler, Job *job, StopReason stop_reason, JobId cause);
void scheduler_forget_job(Scheduler *scheduler, Job *job, JobState state, bool stored);

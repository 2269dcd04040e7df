/* A gate keeps jobs out of their queue until a time has come, until other jobs have ended, and while they
 * are paused. Users see such jobs as `waiting`.
 *
 * The jobs of one submission share a gate, which has an edge from each job that they still depend on. So a
 * chain and a fan-in both cost the same for each job. */
#pragma once

#include "base/idset.h"
#include "core/queue.h"
#include "core/record.h"

/* What a gate waits for besides other jobs. */
typedef struct GateTerms {
    Usec due;
    Usec fixed_time; /* `due` by the wall clock, if it is to follow that clock when it is set; or 0 */
    bool is_paused;
    bool is_backoff; /* its job has been tried, and waits to be tried again */
} GateTerms;

struct Gate {
    int64_t references;
    int64_t number; /* tells gates apart in the scheduler's trees */
    IdSet jobs;
    GateTerms terms;
    List edges, label_edges;
    int64_t open_lookups; /* of dependencies that the scheduler does not know; each may add edges */
    JobId broken_by;      /* a dependency that had to succeed and did not, CAUSE_CUT_SHORT, or 0 */
    JobId unknown;        /* a dependency that does not exist, or 0 */
    char *unknown_label;  /* the same for a label, or NULL */

    /* It waits for a label, or for a job that does. So its jobs may need jobs that are submitted after them,
     * and must not stand in the way of those. */
    bool follows_label;
    bool awaits_drop; /* its job is set aside for a newer one, and still shows as queued */

    ListNode in_scheduler;   /* while it has jobs */
    ListNode in_fixed_gates; /* if it has a fixed time */
    TreeNode by_due;         /* while `timed` */
    bool timed;              /* it has jobs, and waits for nothing but its time */
};

/* See core/label.h. */
typedef struct LabelEdge {
    ListNode in_gate, in_scheduler;
    Gate *gate;
    LabelDependency dependency; /* it owns the label */
    LabelState state;           /* some of the `unfinished` jobs may have ended since */
    bool is_being_checked;

    TreeNode by_job;
    JobId hangs_on; /* one of the unfinished jobs, or 0 */
} LabelEdge;

Gate *gate_new(Scheduler *scheduler, GateTerms terms);
Gate *gate_ref(Gate *gate);
void gate_unref(Scheduler *scheduler, Gate **gate);

/* Makes the gate wait for an unfinished job. It is called before the gate has jobs, or during a lookup. */
void scheduler_add_edge(Scheduler *scheduler, Gate *gate, JobId job, bool needs_success);

/* The gate stays closed while the caller asks the store how dependencies have ended. The answer names one
 * that had to succeed and did not, and one that does not exist; each may be 0. */
void gate_begin_lookup(Gate *gate);
void scheduler_end_lookup(Scheduler *scheduler, Gate *gate, JobId unsuccessful, JobId unknown);

/* An event, for when the wall clock has been set or the machine has slept. */
void scheduler_wall_clock_changed(Scheduler *scheduler, Usec wall_now);

/* Whether a job would have to wait at the gate, which may be NULL. */
bool gate_is_in_force(const Scheduler *scheduler, const Gate *gate);

static inline bool gate_awaits_jobs(const Gate *gate) {
    return gate->edges.size + gate->label_edges.size > 0 || gate->open_lookups > 0;
}

/* The first job that the gate waits for, or 0. */
JobId gate_first_awaited(const Gate *gate);

/* For the rest of the core. */
int edge_compare(const TreeNode *a, const TreeNode *b);
int gate_compare(const TreeNode *a, const TreeNode *b);
void gate_review(Scheduler *scheduler, Gate *gate); /* after it has lost an edge */
void gate_break(Scheduler *scheduler, Gate *gate, JobId cause);
void label_edge_free(Scheduler *scheduler, LabelEdge *edge);
void gate_copy_job_edges(Scheduler *scheduler, Gate *copy, const Gate *gate);
void gate_add(Scheduler *scheduler, Gate *gate, Job *job);
void gate_remove(Scheduler *scheduler, Job *job);
Gate *gate_next_due(const Scheduler *scheduler); /* or NULL */

/* Removes the edges from a job that has ended. */
void gates_pass(Scheduler *scheduler, JobId ended, JobState state);

/* Returns `jobs` with all that they depend on, directly or not. It is empty if they depend on none.
 * Adds the batches whose further jobs they depend on to `open_batches`. */
IdSet gates_reach(const Scheduler *scheduler, const IdSet *jobs, IdSet *open_batches);

/* Whether the gate, which may be NULL, needs that job to succeed, or needs one that waits for it. */
bool gate_depends_on(const Scheduler *scheduler, const Gate *gate, JobId job);

/* The id after this job and the consecutive ones at the same gate, so that a search can skip them. */
JobId job_id_after_peers(const Job *job);

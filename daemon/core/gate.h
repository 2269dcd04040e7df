/* Jobs that are waiting: for a time, or for other jobs to end. The jobs of one submission share a hold, and
 * it has an edge for each job that they still wait for. So chains and fan-ins cost the same for each job. */
#pragma once

#include "base/idset.h"
#include "core/queue.h"

struct Gate {
    int64_t references;
    int64_t number;
    IdSet jobs;
    Usec due;
    List edges;
    int64_t open_questions; /* the caller's: edges that it may still add */
    JobId broken_by;        /* a job that had to succeed and did not, or 0 */
    JobId unknown;          /* the caller's: a job that does not exist, or 0 */
    bool awaits_drop;       /* its job is set aside for a newer one, and still shows as queued */

    ListNode in_scheduler; /* while it has jobs */
    TreeNode by_due;       /* while it has jobs, and only time can be in their way */
    bool timed;
};

Gate *gate_new(Scheduler *scheduler, Usec due);
Gate *gate_ref(Gate *gate);
void gate_unref(Scheduler *scheduler, Gate **gate);

/* Events. `job` must be unfinished. The last follows any change to `open_questions` or `broken_by`. */
void scheduler_add_edge(Scheduler *scheduler, Gate *gate, JobId job, bool needs_success);
void scheduler_review_gate(Scheduler *scheduler, Gate *gate);

/* Whether a job would wait in it. `hold` may be NULL. */
bool gate_is_in_force(const Scheduler *scheduler, const Gate *gate);

/* The first job that it waits for, or 0. */
JobId gate_first_awaited(const Gate *gate);

IdSet scheduler_waiting_jobs(const Scheduler *scheduler);

/* The delay before a job that has been tried that often is tried again. `chance` is from 0 to 1. */
Usec retry_backoff(Usec retry_delay, int tries, double chance);
Usec retry_backoff_max(Usec retry_delay);

/* For the rest of the core. */
int edge_compare(const TreeNode *a, const TreeNode *b);
int gate_compare(const TreeNode *a, const TreeNode *b);
void gate_add(Scheduler *scheduler, Gate *gate, Job *job);
void gate_remove(Scheduler *scheduler, Job *job);
void gate_release(Scheduler *scheduler, Job *job); /* into its queue */
void gates_pass(Scheduler *scheduler, JobId ended, JobState state);
Usec gates_release(Scheduler *scheduler); /* returns when to call again */

/* The jobs, and all that the waiting ones among them wait for; or nothing if they wait for none. */
IdSet gates_reach(const Scheduler *scheduler, const IdSet *jobs);

/* Whether the gate, which may be NULL, waits for that job, directly or through others. */
bool gate_depends_on(const Scheduler *scheduler, const Gate *gate, JobId job);

/* The id to go on from, in a search for jobs that are not waiting. */
JobId job_id_after_peers(const Job *job);

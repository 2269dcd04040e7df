/* Changes jobs that have not started: their pool, their needs, their time, and whether they are paused.
 *
 * A job whose time or pause changes gets another gate, which has the same dependencies as its last. Jobs that
 * shared a gate share the new one, so an edit costs the same for each job however many it depends on. */
#pragma once

#include "core/model.h"

typedef enum PauseChange {
    PAUSE_KEPT,
    PAUSE_SET,
    PAUSE_CLEARED,
} PauseChange;

typedef struct Edit {
    /* Set by the caller. */
    Pool *pool;         /* or NULL to keep it */
    const Words *needs; /* the same */
    bool sets_time;
    Usec due, fixed_time; /* as in GateTerms */
    PauseChange pause;

    Subqueue *from, *to; /* references to where the last job was, and where such jobs go */
    Tree new_gates;
} Edit;

/* The subqueue in which the edit would leave the job. It is valid until the next call. */
Subqueue *edit_subqueue_for(Scheduler *scheduler, Edit *edit, const Job *job);

/* Whether the job is waiting for an answer from the store, and cannot be edited until then. */
bool job_is_in_transition(const Job *job);

/* An event, for a job that users do not see as running. The caller has checked that there is room. If a
 * running job's wait could then never end, nothing changes, and the reason is returned for the caller to
 * free. */
char *scheduler_edit_job(Scheduler *scheduler, Edit *edit, Job *job);

void edit_clear(Scheduler *scheduler, Edit *edit);

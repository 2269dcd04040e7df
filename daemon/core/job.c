/* Moves jobs from gates into queues, and tells the waits and the gates that depend on a job when it ends. */
#include "core/job.h"

#include "core/label.h"
#include "core/reach.h"

void scheduler_set_priority(Job *job, int32_t priority) {
    bool queued = job->location == IN_QUEUE;

    if (queued)
        queue_remove(job);
    job->priority = priority;
    if (queued)
        queue_add(job);
}

void job_end(Scheduler *scheduler, Job *job, JobState state, bool was_stored) {
    Counters *counters = &job_pool(job)->counters;

    if (was_stored)
        counters->ended[state]++;
    else
        counters->submitted--;
    tree_remove(&scheduler->jobs, &job->by_id);
    waits_pass(scheduler, job->id);
    gates_pass(scheduler, job->id, state);
    labels_pass(scheduler, job->id, state);
    group_remove_member(job);
    job_review_limits(job);
    live_batch_remove(scheduler, job);
    group_release_job(job);
    subqueue_unref(&job->subqueue);
    free(job);
}

void job_end_unstarted(Scheduler *scheduler, Job *job, StopReason stop_reason, JobId cause) {
    if (job->location == IN_GATE)
        gate_remove(scheduler, job);
    else
        queue_remove(job);
    scheduler_emit(scheduler, (Action){ACTION_END_JOB, .job = job->id, .stop_reason = stop_reason,
                                       .cause = cause, .pool = job_pool(job)});
    job_end(scheduler, job, stop_reason_state(stop_reason), stop_reason != STOP_NOT_STORED);
}

void job_enqueue(Scheduler *scheduler, Job *job) {
    if (job->location == IN_GATE)
        gate_remove(scheduler, job);
    queue_add(job);
    waits_note_unstarted(scheduler, job);
}

Usec jobs_release_due(Scheduler *scheduler) {
    for (;;) {
        const Gate *gate = gate_next_due(scheduler);
        if (!gate || gate->terms.due > scheduler->now || !scheduler_take_step(scheduler))
            return gate ? MAX(gate->terms.due, scheduler->now + 1) : NEVER;

        Job *job = scheduler_find_job(scheduler, idset_from(&gate->jobs, 1));
        if (gate->broken_by) {
            job_end_unstarted(scheduler, job, STOP_SKIPPED, gate->broken_by);
        } else {
            job->queued_at = scheduler->now;
            job_enqueue(scheduler, job);
        }
    }
}

/* Walks the jobs that a wait depends on, and caches which of them are queued. */
#include "core/reach.h"

Job *wait_next_job(const Scheduler *scheduler, const Wait *wait, const Job *after) {
    return scheduler_job_among(scheduler, wait_reach(wait), after ? job_id_after_peers(after) : 1);
}

Job *wait_next_queued(const Scheduler *scheduler, Wait *wait, const Job *after) {
    const IdSet *jobs = wait_reach(wait);

    for (JobId id = after ? after->id : 0; (id = idset_from(&wait->queued, id + 1));) {
        Job *job = scheduler_find_job(scheduler, id);
        if (job && job->location == IN_QUEUE)
            return job;
        idset_remove(&wait->queued, id);
    }
    for (Job *job; (job = scheduler_job_among(scheduler, jobs, wait->unseen_from));) {
        wait->unseen_from = job_id_after_peers(job);
        if (job->location == IN_QUEUE) {
            idset_add(&wait->queued, job->id);
            return job;
        }
    }
    return nullptr;
}

static void add_subqueue(Wait *wait, Subqueue *subqueue) {
    ARRAY_FOR_EACH(known, &wait->subqueues)
        if (*known == subqueue)
            return;
    subqueue->references++;
    ARRAY_ADD(&wait->subqueues, subqueue);
}

const SubqueueArray *wait_subqueues(const Scheduler *scheduler, Wait *wait) {
    for (const Job *job = wait->subqueues.count == 0 ? wait_next_job(scheduler, wait, nullptr) : nullptr; job;
         job = wait_is_for_one_subqueue(scheduler, wait) ? nullptr : wait_next_job(scheduler, wait, job))
        add_subqueue(wait, job->subqueue);
    return &wait->subqueues;
}

void waits_note_unstarted(const Scheduler *scheduler, const Job *job) {
    LIST_FOR_EACH(Attempt, parent, &scheduler->blocked_parents, in_blocked_parents)
        LIST_FOR_EACH(Wait, wait, &parent->waits, in_parent) {
            if (!wait->jobs || !idset_contains(wait_reach(wait), job->id))
                continue;
            if (job->location == IN_QUEUE && job->id < wait->unseen_from)
                idset_add(&wait->queued, job->id);
            if (wait->subqueues.count > 0)
                add_subqueue(wait, job->subqueue);
        }
}

bool waits_note_gate(const Scheduler *scheduler, const Gate *gate) {
    bool any = false;

    LIST_FOR_EACH(Attempt, parent, &scheduler->blocked_parents, in_blocked_parents)
        LIST_FOR_EACH(Wait, wait, &parent->waits, in_parent)
            if (wait->jobs && gate->jobs.size > 0 &&
                idset_overlaps(wait_reach(wait), idset_bounds(&gate->jobs))) {
                wait_find_reach(scheduler, wait);
                any = true;
            }
    return any;
}

Attempt *parent_awaiting_batch(const Scheduler *scheduler, BatchId batch) {
    LIST_FOR_EACH(Attempt, parent, &scheduler->blocked_parents, in_blocked_parents)
        LIST_FOR_EACH(Wait, wait, &parent->waits, in_parent)
            if (!parent->child && idset_contains(&wait->open_batches, batch))
                return parent;
    return nullptr;
}

void wait_find_reach(const Scheduler *scheduler, Wait *wait) {
    wait_forget_jobs(wait);
    if (wait->jobs)
        wait->reach = gates_reach(scheduler, wait->jobs, &wait->open_batches);
}

void wait_forget_jobs(Wait *wait) {
    ARRAY_FOR_EACH(subqueue, &wait->subqueues)
        subqueue_unref(subqueue);
    ARRAY_FREE(&wait->subqueues);
    subqueue_unref(&wait->next_child);
    idset_free(&wait->reach);
    idset_free(&wait->open_batches);
    idset_free(&wait->queued);
    wait->unseen_from = 1;
}

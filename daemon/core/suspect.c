/* Decides which payloads are suspects, and keeps an isolated one from running beside other suspects. */
#include "core/suspect.h"

/* This is more payloads than a handler can have had at once. If the payload that causes the crashes is
 * further back in the queue, it will be nearer the front after the next crash. */
constexpr int64_t SUSPECTS_A_POOL = 4096;

void scheduler_suspect_next_payloads(Scheduler *scheduler, Pool *pool) {
    pool->suspects_left = SUSPECTS_A_POOL;
    pool->last_suspect = scheduler->last_id;
}

void admission_note_crashes(Admission *admission, int crashes) {
    Subqueue *usual = admission->subqueue;

    admission->crashes = crashes;
    if (crashes < CRASHES_TO_ISOLATE)
        return;
    admission->subqueue =
        pool_subqueue(usual->user_queue->pool, usual->user_queue->user, (Needs){}, usual->kind, true);
    subqueue_unref(&usual);
}

bool job_is_suspect(const Job *job) {
    const Pool *pool = job_pool(job);

    return job->was_in_crash || (pool->suspects_left > 0 && job->id <= pool->last_suspect);
}

bool subqueue_waits_for_isolation(const Scheduler *scheduler, const Subqueue *subqueue) {
    if (subqueue->isolated)
        return scheduler->suspects_running > 0;
    return scheduler->isolated_running > 0 && subqueue->head && job_is_suspect(subqueue->head);
}

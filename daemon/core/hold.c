#include "core/hold.h"

#include "core/scheduler.h"

static const Usec BACKOFF_MAX = HOUR;
static const double JITTER = 0.25;

typedef struct Edge {
    TreeNode by_job;
    ListNode in_hold;
    JobId job;
    int64_t hold_number;
    Hold *hold;
    bool needs_success;
} Edge;

int edge_compare(const TreeNode *a, const TreeNode *b) {
    const Edge *x = OWNER(a, Edge, by_job), *y = OWNER(b, Edge, by_job);

    return x->job != y->job ? COMPARE(x->job, y->job) : COMPARE(x->hold_number, y->hold_number);
}

int hold_compare(const TreeNode *a, const TreeNode *b) {
    const Hold *x = OWNER(a, Hold, by_due), *y = OWNER(b, Hold, by_due);

    return x->due != y->due ? COMPARE(x->due, y->due) : COMPARE(x->number, y->number);
}

Hold *hold_new(Scheduler *scheduler, Usec due) {
    Hold *hold = NEW(Hold);

    *hold = (Hold){.references = 1, .number = ++scheduler->holds_made, .due = due};
    return hold;
}

Hold *hold_ref(Hold *hold) {
    hold->references++;
    return hold;
}

static void edge_free(Scheduler *scheduler, Edge *edge) {
    tree_remove(&scheduler->edges, &edge->by_job);
    list_remove(&edge->hold->edges, &edge->in_hold);
    free(edge);
}

void hold_unref(Scheduler *scheduler, Hold **hold) {
    Hold *unused = TAKE(*hold);

    if (!unused || --unused->references > 0)
        return;
    LIST_FOR_EACH(Edge, edge, &unused->edges, in_hold)
        edge_free(scheduler, edge);
    idset_free(&unused->jobs);
    free(unused);
}

void scheduler_add_edge(Scheduler *scheduler, Hold *hold, JobId job, bool needs_success) {
    Edge *edge = NEW(Edge);

    *edge = (Edge){.job = job, .hold_number = hold->number, .hold = hold, .needs_success = needs_success};
    tree_insert(&scheduler->edges, &edge->by_job);
    list_append(&hold->edges, &edge->in_hold);
}

static bool awaits_jobs(const Hold *hold) {
    return hold->edges.size > 0 || hold->open_questions > 0;
}

void scheduler_review_hold(Scheduler *scheduler, Hold *hold) {
    if (hold->timed)
        tree_remove(&scheduler->due_holds, &hold->by_due);
    if (hold->broken_by)
        hold->due = 0;
    hold->timed = hold->jobs.size > 0 && (hold->broken_by || !awaits_jobs(hold));
    if (hold->timed)
        tree_insert(&scheduler->due_holds, &hold->by_due);
}

bool hold_is_in_force(const Scheduler *scheduler, const Hold *hold) {
    return hold && (hold->broken_by || awaits_jobs(hold) || hold->due > scheduler->now);
}

JobId hold_first_awaited(const Hold *hold) {
    const Edge *edge = LIST_FIRST(&hold->edges, Edge, in_hold);

    return edge ? edge->job : 0;
}

void hold_add(Scheduler *scheduler, Hold *hold, Job *job) {
    job->state = JOB_WAITING;
    job->hold = hold_ref(hold);
    job->lane->share->waiting++;
    job_pool(job)->queue.waiting++;
    idset_add(&hold->jobs, job->id);
    if (hold->jobs.size == 1) {
        list_append(&scheduler->holds, &hold->in_scheduler);
        scheduler_review_hold(scheduler, hold);
    }
}

void hold_remove(Scheduler *scheduler, Job *job) {
    Hold *hold = job->hold;

    job->lane->share->waiting--;
    job_pool(job)->queue.waiting--;
    idset_remove(&hold->jobs, job->id);
    if (hold->jobs.size == 0) {
        list_remove(&scheduler->holds, &hold->in_scheduler);
        scheduler_review_hold(scheduler, hold);
    }
    hold_unref(scheduler, &job->hold);
}

void hold_release(Scheduler *scheduler, Job *job) {
    hold_remove(scheduler, job);
    queue_add(job);
    waits_note_unstarted(scheduler, job);
}

void holds_pass(Scheduler *scheduler, JobId ended, JobState state) {
    const Edge probe = {.job = ended};

    for (Edge *edge; (edge = OWNER_OR_NULL(tree_from(&scheduler->edges, &probe.by_job), Edge, by_job)) &&
                     edge->job == ended;) {
        Hold *hold = edge->hold;
        if (edge->needs_success && state != JOB_SUCCEEDED && !hold->broken_by)
            hold->broken_by = ended;
        edge_free(scheduler, edge);
        scheduler_review_hold(scheduler, hold);
    }
}

Usec holds_release(Scheduler *scheduler) {
    for (;;) {
        const Hold *hold = OWNER_OR_NULL(tree_first(&scheduler->due_holds), Hold, by_due);
        if (!hold || hold->due > scheduler->now || !scheduler_take_step(scheduler))
            return hold ? MAX(hold->due, scheduler->now + 1) : NEVER;

        Job *job = scheduler_find_job(scheduler, idset_from(&hold->jobs, 1));
        if (hold->broken_by) {
            scheduler_end_unstarted(scheduler, job, VERDICT_SKIPPED, hold->broken_by);
        } else {
            job->queued_at = scheduler->now;
            hold_release(scheduler, job);
        }
    }
}

IdSet scheduler_waiting_jobs(const Scheduler *scheduler) {
    Buffer ranges = {0};

    LIST_FOR_EACH(Hold, hold, &scheduler->holds, in_scheduler)
        if (!hold->awaits_drop)
            ranges_add_set(&ranges, &hold->jobs);
    return idset_of_ranges(&ranges);
}

JobId job_id_after_peers(const Job *job) {
    return (job->state == JOB_WAITING ? idset_range_from(&job->hold->jobs, job->id)->last : job->id) + 1;
}

static void visit(const Job *job, IdSet *visited, Buffer *pending) {
    if (job->state != JOB_WAITING || idset_contains(visited, job->hold->number))
        return;
    idset_add(visited, job->hold->number);
    LIST_FOR_EACH(Edge, edge, &job->hold->edges, in_hold)
        buffer_add(pending, &(IdRange){edge->job, edge->job}, sizeof(IdRange));
}

IdSet holds_reach(const Scheduler *scheduler, const IdSet *jobs) {
    AUTO_IDSET IdSet visited = {0};
    Buffer found = {0};

    for (const Job *job = scheduler->edges.size > 0 ? scheduler_job_among(scheduler, jobs, 1) : NULL; job;
         job = scheduler_job_among(scheduler, jobs, job_id_after_peers(job)))
        visit(job, &visited, &found);
    for (size_t at = 0; at < found.size; at += sizeof(IdRange))
        visit(scheduler_find_job(scheduler, ((const IdRange *)(found.data + at))->first), &visited, &found);
    if (found.size > 0)
        ranges_add_set(&found, jobs);
    return idset_of_ranges(&found);
}

Usec retry_backoff_max(Usec retry_delay) {
    return MAX(BACKOFF_MAX, retry_delay);
}

Usec retry_backoff(Usec retry_delay, int tries, double chance) {
    Usec delay = retry_delay, most = retry_backoff_max(retry_delay);

    for (; tries > 1 && delay > 0 && delay < most; tries--)
        delay *= 2;
    return delay >= most ? most - (Usec)((double)(most - MAX(retry_delay, most / 4 * 3)) * chance)
                         : MIN(delay + (Usec)((double)delay * JITTER * chance), most);
}

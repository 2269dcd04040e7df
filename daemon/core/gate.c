/* Keeps edges in a tree by the job that they wait for, and gates that wait only for a time in a tree by
 * that time. */
#include "core/gate.h"

#include "core/group.h"
#include "core/model.h"

typedef struct Edge {
    TreeNode by_job;
    ListNode in_gate;
    JobId job;
    int64_t gate_number;
    Gate *gate;
    bool needs_success;
} Edge;

int edge_compare(const TreeNode *a, const TreeNode *b) {
    const Edge *x = container_of(a, Edge, by_job), *y = container_of(b, Edge, by_job);

    return x->job != y->job ? COMPARE(x->job, y->job) : COMPARE(x->gate_number, y->gate_number);
}

int gate_compare(const TreeNode *a, const TreeNode *b) {
    const Gate *x = container_of(a, Gate, by_due), *y = container_of(b, Gate, by_due);

    return x->due != y->due ? COMPARE(x->due, y->due) : COMPARE(x->number, y->number);
}

Gate *gate_new(Scheduler *scheduler, Usec due) {
    Gate *gate = NEW(Gate);

    *gate = (Gate){.references = 1, .number = ++scheduler->gates_made, .due = due};
    return gate;
}

Gate *gate_ref(Gate *gate) {
    gate->references++;
    return gate;
}

static void edge_free(Scheduler *scheduler, Edge *edge) {
    tree_remove(&scheduler->edges, &edge->by_job);
    list_remove(&edge->gate->edges, &edge->in_gate);
    free(edge);
}

void gate_unref(Scheduler *scheduler, Gate **gate) {
    Gate *unused = TAKE(*gate);

    if (!unused || --unused->references > 0)
        return;
    LIST_FOR_EACH(Edge, edge, &unused->edges, in_gate)
        edge_free(scheduler, edge);
    idset_free(&unused->jobs);
    free(unused);
}

void scheduler_add_edge(Scheduler *scheduler, Gate *gate, JobId job, bool needs_success) {
    Edge *edge = NEW(Edge);

    *edge = (Edge){.job = job, .gate_number = gate->number, .gate = gate, .needs_success = needs_success};
    tree_insert(&scheduler->edges, &edge->by_job);
    list_append(&gate->edges, &edge->in_gate);
}

static bool awaits_jobs(const Gate *gate) {
    return gate->edges.size > 0 || gate->open_lookups > 0;
}

/* Keeps the gate in `due_gates` exactly while it has jobs and waits for nothing but its time. A gate whose
 * dependency has failed is due at once, so that its jobs are skipped. */
static void review(Scheduler *scheduler, Gate *gate) {
    if (gate->timed)
        tree_remove(&scheduler->due_gates, &gate->by_due);
    if (gate->broken_by)
        gate->due = 0;
    gate->timed = gate->jobs.size > 0 && (gate->broken_by || !awaits_jobs(gate));
    if (gate->timed)
        tree_insert(&scheduler->due_gates, &gate->by_due);
}

void gate_begin_lookup(Gate *gate) {
    gate->open_lookups++;
}

void scheduler_end_lookup(Scheduler *scheduler, Gate *gate, JobId unsuccessful, JobId unknown) {
    gate->open_lookups--;
    gate->broken_by = gate->broken_by ? gate->broken_by : unsuccessful;
    gate->unknown = gate->unknown ? gate->unknown : unknown;
    review(scheduler, gate);
}

Gate *gate_next_due(const Scheduler *scheduler) {
    return container_of_or_null(tree_first(&scheduler->due_gates), Gate, by_due);
}

bool gate_is_in_force(const Scheduler *scheduler, const Gate *gate) {
    return gate && (gate->broken_by || awaits_jobs(gate) || gate->due > scheduler->now);
}

JobId gate_first_awaited(const Gate *gate) {
    const Edge *edge = LIST_FIRST(&gate->edges, Edge, in_gate);

    return edge ? edge->job : 0;
}

void gate_add(Scheduler *scheduler, Gate *gate, Job *job) {
    job->location = IN_GATE;
    job->gate = gate_ref(gate);
    job->subqueue->user_queue->waiting++;
    job->subqueue->user_queue->set_aside += gate->awaits_drop;
    job_pool(job)->queue.waiting++;
    idset_add(&gate->jobs, job->id);
    group_review(job->group);
    if (gate->jobs.size == 1) {
        list_append(&scheduler->gates, &gate->in_scheduler);
        review(scheduler, gate);
    }
}

void gate_remove(Scheduler *scheduler, Job *job) {
    Gate *gate = job->gate;

    job->subqueue->user_queue->waiting--;
    job->subqueue->user_queue->set_aside -= gate->awaits_drop;
    job_pool(job)->queue.waiting--;
    idset_remove(&gate->jobs, job->id);
    if (gate->jobs.size == 0) {
        list_remove(&scheduler->gates, &gate->in_scheduler);
        review(scheduler, gate);
    }
    gate_unref(scheduler, &job->gate);
}

void gates_pass(Scheduler *scheduler, JobId ended, JobState state) {
    const Edge probe = {.job = ended};

    for (Edge *edge;
         (edge = container_of_or_null(tree_from(&scheduler->edges, &probe.by_job), Edge, by_job)) &&
         edge->job == ended;) {
        Gate *gate = edge->gate;
        if (edge->needs_success && state != JOB_SUCCEEDED && !gate->broken_by)
            gate->broken_by = ended;
        edge_free(scheduler, edge);
        review(scheduler, gate);
    }
}

JobId job_id_after_peers(const Job *job) {
    return (job->location == IN_GATE ? idset_range_from(&job->gate->jobs, job->id)->last : job->id) + 1;
}

static void visit(const Job *job, IdSet *visited, RangeArray *pending) {
    if (job->location != IN_GATE || idset_contains(visited, job->gate->number))
        return;
    idset_add(visited, job->gate->number);
    LIST_FOR_EACH(Edge, edge, &job->gate->edges, in_gate)
        ARRAY_ADD(pending, (IdRange){edge->job, edge->job});
}

IdSet gates_reach(const Scheduler *scheduler, const IdSet *jobs) {
    AUTO_IDSET IdSet visited = {0};
    RangeArray found = {0};

    for (const Job *job = scheduler->edges.size > 0 ? scheduler_job_among(scheduler, jobs, 1) : NULL; job;
         job = scheduler_job_among(scheduler, jobs, job_id_after_peers(job)))
        visit(job, &visited, &found);
    for (size_t at = 0; at < found.count; at++)
        visit(scheduler_find_job(scheduler, found.items[at].first), &visited, &found);
    if (found.count > 0)
        ranges_add_set(&found, jobs);
    return idset_of_ranges(&found);
}

bool gate_depends_on(const Scheduler *scheduler, const Gate *gate, JobId job) {
    RangeArray ranges = {0};

    if (!gate)
        return false;
    LIST_FOR_EACH(Edge, edge, &gate->edges, in_gate)
        if (edge->needs_success)
            ranges_add(&ranges, (IdRange){edge->job, edge->job});

    AUTO_IDSET IdSet direct = idset_of_ranges(&ranges);
    AUTO_IDSET IdSet indirect = gates_reach(scheduler, &direct);
    return idset_contains(&direct, job) || idset_contains(&indirect, job);
}

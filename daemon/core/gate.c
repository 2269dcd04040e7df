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

    return x->terms.due != y->terms.due ? COMPARE(x->terms.due, y->terms.due) : COMPARE(x->number, y->number);
}

Gate *gate_new(Scheduler *scheduler, GateTerms terms) {
    Gate *gate = NEW(Gate);

    *gate = (Gate){.references = 1, .number = ++scheduler->gates_made, .terms = terms};
    if (terms.fixed_time)
        list_append(&scheduler->fixed_gates, &gate->in_fixed_gates);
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

void label_edge_free(Scheduler *scheduler, LabelEdge *edge) {
    if (edge->hangs_on)
        tree_remove(&scheduler->label_edges_by_job, &edge->by_job);
    list_remove(&scheduler->label_edges, &edge->in_scheduler);
    list_remove(&edge->gate->label_edges, &edge->in_gate);
    label_state_free(&edge->state);
    free((char *)edge->dependency.label);
    free(edge);
}

void gate_unref(Scheduler *scheduler, Gate **gate) {
    Gate *unused = TAKE(*gate);

    if (!unused || --unused->references > 0)
        return;
    LIST_FOR_EACH(Edge, edge, &unused->edges, in_gate)
        edge_free(scheduler, edge);
    LIST_FOR_EACH(LabelEdge, edge, &unused->label_edges, in_gate)
        label_edge_free(scheduler, edge);
    if (unused->terms.fixed_time)
        list_remove(&scheduler->fixed_gates, &unused->in_fixed_gates);
    free(unused->unknown_label);
    idset_free(&unused->jobs);
    free(unused);
}

void scheduler_add_edge(Scheduler *scheduler, Gate *gate, JobId job, bool needs_success) {
    const Job *awaited = scheduler_find_job(scheduler, job);
    Edge *edge = NEW(Edge);

    if (gate->jobs.size == 0 && awaited->location == IN_GATE)
        gate->follows_label |= awaited->gate->follows_label;
    *edge = (Edge){.job = job, .gate_number = gate->number, .gate = gate, .needs_success = needs_success};
    tree_insert(&scheduler->edges, &edge->by_job);
    list_append(&gate->edges, &edge->in_gate);
}

void gate_copy_job_edges(Scheduler *scheduler, Gate *copy, const Gate *gate) {
    LIST_FOR_EACH(Edge, edge, &gate->edges, in_gate)
        scheduler_add_edge(scheduler, copy, edge->job, edge->needs_success);
}

/* Keeps the gate in `due_gates` exactly while it has jobs and waits for nothing but its time. A gate whose
 * dependency has failed is due at once, so that its jobs are skipped. */
void gate_review(Scheduler *scheduler, Gate *gate) {
    if (gate->timed)
        tree_remove(&scheduler->due_gates, &gate->by_due);
    if (gate->broken_by)
        gate->terms.due = 0;
    gate->timed =
        gate->jobs.size > 0 && (gate->broken_by || !(gate_awaits_jobs(gate) || gate->terms.is_paused));
    if (gate->timed)
        tree_insert(&scheduler->due_gates, &gate->by_due);
}

void scheduler_wall_clock_changed(Scheduler *scheduler, Usec wall_now) {
    LIST_FOR_EACH(Gate, gate, &scheduler->fixed_gates, in_fixed_gates) {
        if (TAKE(gate->timed))
            tree_remove(&scheduler->due_gates, &gate->by_due);
        gate->terms.due = usec_after(scheduler->now, MAX(gate->terms.fixed_time - wall_now, 0));
        gate_review(scheduler, gate);
    }
}

void gate_break(Scheduler *scheduler, Gate *gate, JobId cause) {
    gate->broken_by = gate->broken_by ? gate->broken_by : cause;
    gate_review(scheduler, gate);
}

void gate_begin_lookup(Gate *gate) {
    gate->open_lookups++;
}

void scheduler_end_lookup(Scheduler *scheduler, Gate *gate, JobId unsuccessful, JobId unknown) {
    gate->open_lookups--;
    gate->unknown = gate->unknown ? gate->unknown : unknown;
    gate_break(scheduler, gate, unsuccessful);
}

Gate *gate_next_due(const Scheduler *scheduler) {
    return container_of_or_null(tree_first(&scheduler->due_gates), Gate, by_due);
}

bool gate_is_in_force(const Scheduler *scheduler, const Gate *gate) {
    return gate && (gate->broken_by || gate->terms.is_paused || gate_awaits_jobs(gate) ||
                    gate->terms.due > scheduler->now);
}

JobId gate_first_awaited(const Gate *gate) {
    const Edge *edge = LIST_FIRST(&gate->edges, Edge, in_gate);

    return edge ? edge->job : 0;
}

static void count_waiting(const Gate *gate, const Job *job, int change) {
    Queue *queue = &job_pool(job)->queue;

    job->subqueue->user_queue->waiting += change;
    job->subqueue->user_queue->set_aside += change * gate->awaits_drop;
    queue->waiting += change;
    queue->retrying += change * (gate->terms.is_backoff && !gate->terms.is_paused);
    queue->paused += change * gate->terms.is_paused;
}

void gate_add(Scheduler *scheduler, Gate *gate, Job *job) {
    job->location = IN_GATE;
    job->gate = gate_ref(gate);
    count_waiting(gate, job, 1);
    idset_add(&gate->jobs, job->id);
    if (gate->follows_label)
        group_remove_member(job);
    job_review_limits(job);
    if (gate->jobs.size == 1) {
        list_append(&scheduler->gates, &gate->in_scheduler);
        gate_review(scheduler, gate);
    }
}

void gate_remove(Scheduler *scheduler, Job *job) {
    Gate *gate = job->gate;

    count_waiting(gate, job, -1);
    idset_remove(&gate->jobs, job->id);
    if (gate->follows_label)
        group_add_member(job);
    if (gate->jobs.size == 0) {
        list_remove(&scheduler->gates, &gate->in_scheduler);
        gate_review(scheduler, gate);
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
        gate_review(scheduler, gate);
    }
}

JobId job_id_after_peers(const Job *job) {
    return (job->location == IN_GATE ? idset_range_from(&job->gate->jobs, job->id)->last : job->id) + 1;
}

/* A search for all that some gates wait for. */
typedef struct Walk {
    const Scheduler *scheduler;
    IdSet visited; /* the numbers of gates */
    ARRAY_OF(const Gate *) pending;
    RangeArray found;
    IdSet *open_batches;
} Walk;

static void visit(Walk *walk, const Gate *gate) {
    if (gate_awaits_jobs(gate) && !idset_contains(&walk->visited, gate->number)) {
        idset_add(&walk->visited, gate->number);
        ARRAY_ADD(&walk->pending, gate);
    }
}

static void visit_job(Walk *walk, const Job *job) {
    if (job->location == IN_GATE)
        visit(walk, job->gate);
}

/* A label may have millions of jobs, so this looks through the gates and not through the jobs. */
static void follow_label(Walk *walk, const LabelState *label) {
    ranges_add_set(&walk->found, &label->unfinished);
    FOR_EACH_RANGE(range, &label->open_batches)
        idset_add_range(walk->open_batches, *range);
    LIST_FOR_EACH(Gate, gate, &walk->scheduler->gates, in_scheduler)
        if (idset_contains(&label->unfinished, idset_bounds(&gate->jobs).first))
            visit(walk, gate);
}

static void follow_edges(Walk *walk, const Gate *gate, bool only_needed) {
    LIST_FOR_EACH(Edge, edge, &gate->edges, in_gate)
        if (edge->needs_success || !only_needed) {
            ranges_add(&walk->found, (IdRange){edge->job, edge->job});
            visit_job(walk, scheduler_find_job(walk->scheduler, edge->job));
        }
    LIST_FOR_EACH(LabelEdge, edge, &gate->label_edges, in_gate)
        if (edge->dependency.needs_success || !only_needed)
            follow_label(walk, &edge->state);
}

static void finish_walk(Walk *walk) {
    for (size_t at = 0; at < walk->pending.count; at++)
        follow_edges(walk, walk->pending.items[at], false);
    ARRAY_FREE(&walk->pending);
    idset_free(&walk->visited);
}

IdSet gates_reach(const Scheduler *scheduler, const IdSet *jobs, IdSet *open_batches) {
    Walk walk = {scheduler, .open_batches = open_batches};
    bool has_edges = scheduler->edges.size + scheduler->label_edges.size > 0;

    for (const Job *job = has_edges ? scheduler_job_among(scheduler, jobs, 1) : nullptr; job;
         job = scheduler_job_among(scheduler, jobs, job_id_after_peers(job)))
        visit_job(&walk, job);
    finish_walk(&walk);
    if (walk.found.count > 0)
        ranges_add_set(&walk.found, jobs);
    return idset_of_ranges(&walk.found);
}

bool gate_depends_on(const Scheduler *scheduler, const Gate *gate, JobId job) {
    AUTO_IDSET IdSet open_batches = {};
    Walk walk = {scheduler, .open_batches = &open_batches};

    if (!gate)
        return false;
    follow_edges(&walk, gate, true);
    finish_walk(&walk);

    AUTO_IDSET IdSet needed = idset_of_ranges(&walk.found);
    return idset_contains(&needed, job);
}

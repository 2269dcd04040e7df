/* Moves label edges from job to job, and asks for the checks that end them. */
#include "core/label.h"

#include "core/reach.h"

int label_edge_compare(const TreeNode *a, const TreeNode *b) {
    const LabelEdge *x = container_of(a, LabelEdge, by_job), *y = container_of(b, LabelEdge, by_job);

    return x->hangs_on != y->hangs_on
               ? COMPARE(x->hangs_on, y->hangs_on)
               : COMPARE((uintptr_t)x->dependency.label, (uintptr_t)y->dependency.label);
}

/* The reference keeps the edge until the answer comes. */
static void begin_check(LabelEdge *edge) {
    edge->is_being_checked = true;
    gate_begin_lookup(gate_ref(edge->gate));
}

static void ask_for_check(Scheduler *scheduler, LabelEdge *edge) {
    if (edge->is_being_checked || edge->gate->broken_by)
        return;
    begin_check(edge);
    scheduler_emit(scheduler, (Action){ACTION_CHECK_LABEL, .label_edge = edge});
}

LabelEdge *scheduler_add_label_edge(Scheduler *scheduler, Gate *gate, LabelDependency dependency) {
    LabelEdge *edge = NEW(LabelEdge);

    dependency.label = xstrdup(dependency.label);
    *edge = (LabelEdge){.gate = gate, .dependency = dependency};
    list_append(&gate->label_edges, &edge->in_gate);
    list_append(&scheduler->label_edges, &edge->in_scheduler);
    gate->follows_label = true;
    begin_check(edge);
    return edge;
}

/* A copy knows what its original knows until its own check is answered, so that no wait loses sight of those
 * jobs meanwhile. */
void gate_copy_label_edges(Scheduler *scheduler, Gate *copy, const Gate *gate) {
    LIST_FOR_EACH(LabelEdge, edge, &gate->label_edges, in_gate) {
        LabelEdge *added = scheduler_add_label_edge(scheduler, copy, edge->dependency);
        added->state = (LabelState){true, .unfinished = idset_copy(&edge->state.unfinished),
                                    .open_batches = idset_copy(&edge->state.open_batches)};
        scheduler_emit(scheduler, (Action){ACTION_CHECK_LABEL, .label_edge = added});
    }
}

/* The last job is tried first, since it is likely to end last. */
static void move_on(Scheduler *scheduler, LabelEdge *edge) {
    IdSet *jobs = &edge->state.unfinished;
    const Job *job = jobs->size > 0 ? scheduler_find_job(scheduler, idset_bounds(jobs).last) : nullptr;

    job = job ? job : scheduler_job_among(scheduler, jobs, 1);
    if (edge->hangs_on)
        tree_remove(&scheduler->label_edges_by_job, &edge->by_job);
    edge->hangs_on = job ? job->id : 0;
    if (job) {
        tree_insert(&scheduler->label_edges_by_job, &edge->by_job);
        return;
    }
    idset_free(jobs);
    if (edge->state.open_batches.size == 0)
        ask_for_check(scheduler, edge);
}

void scheduler_label_checked(Scheduler *scheduler, LabelEdge *edge, LabelState state) {
    Gate *gate = edge->gate;

    label_state_free(&edge->state);
    edge->state = state;
    edge->is_being_checked = false;
    if (!state.exists && !gate->unknown_label)
        gate->unknown_label = xstrdup(edge->dependency.label);
    scheduler_end_lookup(scheduler, gate, state.broken_by, 0);
    if (state.unfinished.size + state.open_batches.size == 0) {
        label_edge_free(scheduler, edge);
        gate_review(scheduler, gate);
    } else {
        move_on(scheduler, edge);
        if (waits_note_gate(scheduler, gate))
            waits_withdraw_stuck(scheduler);
    }
    gate_unref(scheduler, &gate);
}

void scheduler_batch_grew(Scheduler *scheduler, BatchId batch, IdRange jobs) {
    bool is_awaited = false;

    LIST_FOR_EACH(LabelEdge, edge, &scheduler->label_edges, in_scheduler) {
        if (!idset_contains(&edge->state.open_batches, batch))
            continue;
        idset_add_range(&edge->state.unfinished, jobs);
        if (!edge->hangs_on)
            move_on(scheduler, edge);
        is_awaited |= waits_note_gate(scheduler, edge->gate);
    }
    if (is_awaited)
        waits_withdraw_stuck(scheduler);
}

void scheduler_input_ended(Scheduler *scheduler, BatchId batch) {
    LIST_FOR_EACH(LabelEdge, edge, &scheduler->label_edges, in_scheduler)
        if (batch ? idset_contains(&edge->state.open_batches, batch) : edge->state.open_batches.size > 0)
            ask_for_check(scheduler, edge);
}

void labels_pass(Scheduler *scheduler, JobId ended, JobState state) {
    const LabelEdge probe = {.hangs_on = ended};

    if (state != JOB_SUCCEEDED)
        LIST_FOR_EACH(LabelEdge, edge, &scheduler->label_edges, in_scheduler)
            if (edge->dependency.needs_success && idset_contains(&edge->state.unfinished, ended))
                gate_break(scheduler, edge->gate, ended);
    for (LabelEdge *edge;
         (edge = container_of_or_null(tree_from(&scheduler->label_edges_by_job, &probe.by_job), LabelEdge,
                                      by_job)) &&
         edge->hangs_on == ended;)
        move_on(scheduler, edge);
}

/* Moves a job between subqueues, and between gates. */
#include "core/edit.h"

#include "core/deadlock.h"
#include "core/job.h"
#include "core/label.h"
#include "core/reach.h"

typedef struct NewGate {
    TreeNode by_number;
    int64_t replaces; /* the number of a gate, or 0 for the jobs that were queued */
    Gate *gate;
} NewGate;

static int compare_new_gates(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, NewGate, by_number)->replaces,
                   container_of(b, NewGate, by_number)->replaces);
}

Subqueue *edit_subqueue_for(Scheduler *scheduler, Edit *edit, const Job *job) {
    Subqueue *from = job->subqueue;

    if (edit->from == from)
        return edit->to;
    subqueue_unref(&edit->from);
    subqueue_unref(&edit->to);
    from->references++;
    edit->from = from;
    edit->to =
        pool_subqueue(edit->pool ? edit->pool : job_pool(job), job_user(job),
                      edit->needs ? needs_from_words(scheduler, edit->needs) : needs_copy(&from->needs),
                      from->kind, from->isolated);
    return edit->to;
}

bool job_is_in_transition(const Job *job) {
    return job->location == IN_GATE && (job->gate->open_lookups > 0 || job->gate->awaits_drop);
}

/* Returns a reference to the gate at which the job was, or NULL. */
static Gate *take_out(Scheduler *scheduler, Job *job) {
    Gate *gate = job->location == IN_GATE ? gate_ref(job->gate) : nullptr;

    if (gate)
        gate_remove(scheduler, job);
    else
        queue_remove(job);
    return gate;
}

static void put_back(Scheduler *scheduler, Job *job, Gate *gate) {
    if (gate)
        gate_add(scheduler, gate, job);
    else
        queue_add(job);
    waits_note_unstarted(scheduler, job);
}

static void move(Scheduler *scheduler, Job *job, Subqueue *to) {
    Gate *gate = take_out(scheduler, job);

    group_remove_member(job);
    job_review_limits(job);
    to->references++;
    subqueue_unref(&job->subqueue);
    job->subqueue = to;
    group_move_job(job);
    group_add_member(job);
    put_back(scheduler, job, gate);
    gate_unref(scheduler, &gate);
    scheduler->has_moved_jobs = true;
}

static char *move_unless_deadlock(Scheduler *scheduler, const Edit *edit, Job *job) {
    if (scheduler->blocked_parents.size == 0) {
        move(scheduler, job, edit->to);
        return nullptr;
    }

    AUTO_IDSET IdSet stuck_before = deadlock_find_all(scheduler);
    move(scheduler, job, edit->to);

    AUTO_IDSET IdSet stuck = deadlock_find_all(scheduler);
    FOR_EACH_ID(parent, &stuck)
        if (!idset_contains(&stuck_before, parent)) {
            char *deadlock = deadlock_explain(scheduler, parent);
            move(scheduler, job, edit->from);
            return deadlock;
        }
    return nullptr;
}

static GateTerms edited_terms(const Edit *edit, GateTerms terms) {
    if (edit->sets_time) {
        terms.due = edit->due;
        terms.fixed_time = edit->fixed_time;
    }
    if (edit->pause != PAUSE_KEPT)
        terms.is_paused = edit->pause == PAUSE_SET;
    return terms;
}

/* `former` is NULL for a queued job. */
static Gate *make_gate(Scheduler *scheduler, const Edit *edit, const Gate *former) {
    Gate *gate = gate_new(scheduler, edited_terms(edit, former ? former->terms : (GateTerms){}));

    if (former) {
        gate_copy_job_edges(scheduler, gate, former);
        gate_copy_label_edges(scheduler, gate, former);
        gate->follows_label = former->follows_label;
        gate->broken_by = former->broken_by;
    }
    return gate;
}

/* Returns a reference. A gate that is left with no other job need not be remembered. */
static Gate *gate_in_place_of(Scheduler *scheduler, Edit *edit, const Gate *former) {
    NewGate wanted = {.replaces = former ? former->number : 0};

    edit->new_gates.compare = compare_new_gates;
    const NewGate *known =
        container_of_or_null(tree_from(&edit->new_gates, &wanted.by_number), NewGate, by_number);
    if (known && known->replaces == wanted.replaces)
        return gate_ref(known->gate);

    Gate *gate = make_gate(scheduler, edit, former);
    if (!former || former->jobs.size > 0) {
        NewGate *added = NEW(NewGate);
        *added = (NewGate){.replaces = wanted.replaces, .gate = gate_ref(gate)};
        tree_insert(&edit->new_gates, &added->by_number);
    }
    return gate;
}

static bool changes_gate(const Scheduler *scheduler, const Edit *edit, const Job *job) {
    GateTerms terms = job->location == IN_GATE ? job->gate->terms : (GateTerms){};
    GateTerms edited = edited_terms(edit, terms);

    return edited.is_paused != terms.is_paused ||
           (edit->sets_time && MAX(edited.due, terms.due) > scheduler->now);
}

static void change_gate(Scheduler *scheduler, Edit *edit, Job *job) {
    Gate *former = take_out(scheduler, job), *gate = gate_in_place_of(scheduler, edit, former);

    job->queued_at = scheduler->now;
    put_back(scheduler, job, gate_is_in_force(scheduler, gate) ? gate : nullptr);
    gate_unref(scheduler, &former);
    gate_unref(scheduler, &gate);
}

char *scheduler_edit_job(Scheduler *scheduler, Edit *edit, Job *job) {
    if (job->location == ON_WORKER)
        attempt_requeue(scheduler, job->attempt);

    char *deadlock = edit_subqueue_for(scheduler, edit, job) == job->subqueue
                         ? nullptr
                         : move_unless_deadlock(scheduler, edit, job);
    if (!deadlock && changes_gate(scheduler, edit, job))
        change_gate(scheduler, edit, job);
    return deadlock;
}

void edit_clear(Scheduler *scheduler, Edit *edit) {
    for (NewGate *known; (known = container_of_or_null(tree_first(&edit->new_gates), NewGate, by_number));
         free(known)) {
        tree_remove(&edit->new_gates, &known->by_number);
        gate_unref(scheduler, &known->gate);
    }
    subqueue_unref(&edit->from);
    subqueue_unref(&edit->to);
}

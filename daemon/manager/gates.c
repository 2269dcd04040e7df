#include "manager/gates.h"

#include "base/clock.h"
#include "store/dependencies.h"

typedef struct Question {
    CheckJobs check;
    Manager *manager;
    Batch *batch;
    Gate *gate;
} Question;

static void on_answer(StoreRequest *request);

static void link_jobs(Manager *manager, Gate *gate, Batch *batch, const IdSet *jobs) {
    IdSet absent = {0};

    FOR_EACH_ID(id, jobs)
        if (scheduler_find_job(&manager->scheduler, id))
            scheduler_add_edge(&manager->scheduler, gate, id, idset_contains(&batch->after, id));
        else
            idset_add(&absent, id);
    if (absent.size == 0)
        return;

    Question *question = NEW(Question);
    *question =
        (Question){{.ids = absent, .must_succeed = &batch->after}, manager, batch_ref(batch), gate_ref(gate)};
    gate_begin_lookup(gate);
    store_check_jobs(manager->store, &question->check, on_answer);
}

/* One that is unfinished has been retried meanwhile. */
static void on_answer(StoreRequest *request) {
    AUTO_FREE Question *question = container_of(request, Question, check.request);
    Scheduler *scheduler = &question->manager->scheduler;
    CheckJobs *check = &question->check;
    Gate *gate = question->gate;

    link_jobs(question->manager, gate, question->batch, &check->unfinished);
    scheduler_end_lookup(scheduler, gate, check->unsuccessful, check->missing);
    gate_unref(scheduler, &question->gate);
    batch_unref(&question->batch);
    idset_free(&check->ids);
    idset_free(&check->unfinished);
}

Gate *gates_open(Manager *manager, Batch *batch, Usec due) {
    Scheduler *scheduler = &manager->scheduler;
    Usec delay = due ? MAX(due - wall_now(), 0) : 0;
    bool depends = batch && batch_has_dependencies(batch);
    Gate *gate =
        delay > 0 || depends ? gate_new(scheduler, delay > 0 ? usec_after(monotonic_now(), delay) : 0) : NULL;

    if (depends) {
        link_jobs(manager, gate, batch, &batch->after);
        link_jobs(manager, gate, batch, &batch->after_any);
    }
    return gate;
}

Admission gates_admission(Manager *manager, Batch *batch, Usec due) {
    Admission admission = {batch_subqueue(&manager->scheduler, batch),
                           .gate = gates_open(manager, batch, due)};

    if (batch->halts)
        admission.batch = scheduler_batch(&manager->scheduler, batch->id, admission_pool(&admission));
    return admission;
}

#include "manager/holds.h"

#include "base/clock.h"
#include "store/dependencies.h"

typedef struct Question {
    CheckJobs check;
    Manager *manager;
    Batch *batch;
    Hold *hold;
} Question;

static void on_answer(StoreRequest *request);

static void link_jobs(Manager *manager, Hold *hold, Batch *batch, const IdSet *jobs) {
    IdSet absent = {0};

    FOR_EACH_ID(id, jobs)
        if (scheduler_find_job(&manager->scheduler, id))
            scheduler_add_edge(&manager->scheduler, hold, id, idset_contains(&batch->after, id));
        else
            idset_add(&absent, id);
    if (absent.size == 0)
        return;

    Question *question = NEW(Question);
    *question =
        (Question){{.ids = absent, .must_succeed = &batch->after}, manager, batch_ref(batch), hold_ref(hold)};
    hold->open_questions++;
    store_check_jobs(manager->store, &question->check, on_answer);
}

/* One that is unfinished has been retried meanwhile. */
static void on_answer(StoreRequest *request) {
    AUTO_FREE Question *question = OWNER(request, Question, check.request);
    Scheduler *scheduler = &question->manager->scheduler;
    CheckJobs *check = &question->check;
    Hold *hold = question->hold;

    hold->open_questions--;
    hold->broken_by = hold->broken_by ? hold->broken_by : check->unsuccessful;
    hold->unknown = hold->unknown ? hold->unknown : check->missing;
    link_jobs(question->manager, hold, question->batch, &check->unfinished);
    scheduler_review_hold(scheduler, hold);
    hold_unref(scheduler, &question->hold);
    batch_unref(&question->batch);
    idset_free(&check->ids);
    idset_free(&check->unfinished);
}

Hold *holds_open(Manager *manager, Batch *batch, Usec due) {
    Scheduler *scheduler = &manager->scheduler;
    Usec delay = due ? MAX(due - wall_now(), 0) : 0;
    bool depends = batch && batch_has_dependencies(batch);
    Hold *hold =
        delay > 0 || depends ? hold_new(scheduler, delay > 0 ? usec_after(monotonic_now(), delay) : 0) : NULL;

    if (depends) {
        link_jobs(manager, hold, batch, &batch->after);
        link_jobs(manager, hold, batch, &batch->after_any);
    }
    return hold;
}

Admission holds_admission(Manager *manager, Batch *batch, Usec due) {
    Admission admission = {batch_lane(&manager->scheduler, batch), .hold = holds_open(manager, batch, due)};

    if (batch->halts)
        admission.batch = scheduler_batch(&manager->scheduler, batch->id, admission_pool(&admission));
    return admission;
}

#include "manager/endings.h"

#include "base/clock.h"
#include "store/writes.h"

struct Ending {
    EndJobs end;
    Manager *manager;
    Verdict verdict; /* of unstarted jobs, which share one Ending */
    BatchId batch;   /* 0 if it is not known */
};

typedef struct BatchEnding {
    CutBatchShort cut;
    Manager *manager;
} BatchEnding;

static void on_stored(StoreRequest *request) {
    Ending *ending = OWNER(request, Ending, end.request);
    Manager *manager = ending->manager;

    if (manager->latest_ending == ending)
        manager->latest_ending = NULL;
    manager_notify(manager, ending->batch, ending->batch ? idset_from(&ending->end.ids, 1) : 0);
    idset_free(&ending->end.ids);
    outcome_free(&ending->end.outcome);
    free(ending);
}

static void store_ending(Manager *manager, Ending *ending, JobId job) {
    ending->manager = manager;
    ending->end.outcome.ended = wall_now();
    idset_add(&ending->end.ids, job);
    store_end_jobs(manager->store, &ending->end, on_stored);
    manager->latest_ending = ending;
}

void endings_add(Manager *manager, Assignment *assignment) {
    Ending *ending = NEW(Ending);

    if (assignment->outcome.state == JOB_INTERRUPTED)
        idset_add(&manager->interrupted, assignment->id);
    ending->batch = assignment->batch ? assignment->batch->id : 0;
    ending->end.outcome = TAKE(assignment->outcome);
    ending->end.scratch_attempt = assignment->left_scratch_files ? assignment->attempt : 0;
    store_ending(manager, ending, assignment->id);
}

void endings_add_unstarted(Manager *manager, JobId job, Verdict verdict) {
    Ending *ending = manager->latest_ending;

    if (verdict == VERDICT_NOT_STORED)
        return;
    if (ending && ending->verdict == verdict && store_can_amend(manager->store, &ending->end.request)) {
        idset_add(&ending->end.ids, job);
        return;
    }
    ending = NEW(Ending);
    ending->verdict = verdict;
    ending->end.outcome.exit_code = NO_EXIT_CODE;
    outcome_impose(&ending->end.outcome, verdict);
    store_ending(manager, ending, job);
}

static void on_batch_stored(StoreRequest *request) {
    BatchEnding *ending = OWNER(request, BatchEnding, cut.request);

    manager_notify(ending->manager, 0, 0);
    free(ending);
}

void endings_cut_batch_short(Manager *manager, BatchId batch) {
    BatchEnding *ending = NEW(BatchEnding);

    *ending = (BatchEnding){.cut.batch = batch, .manager = manager};
    store_cut_batch_short(manager->store, &ending->cut, on_batch_stored);
}

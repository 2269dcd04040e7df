#include "manager/endings.h"

#include "base/clock.h"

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

void endings_add(Manager *manager, EndJobs end, JobId job, BatchId batch) {
    Ending *ending = NEW(Ending);

    *ending = (Ending){.end = end, .manager = manager, .batch = batch};
    ending->end.outcome.ended = wall_now();
    idset_add(&ending->end.ids, job);
    if (end.outcome.state == JOB_INTERRUPTED)
        idset_add(&manager->interrupted, job);
    store_end_jobs(manager->store, &ending->end, on_stored);
    manager->latest_ending = ending;
}

void endings_add_unstarted(Manager *manager, JobId job, Verdict verdict) {
    Ending *latest = manager->latest_ending;
    EndJobs end = {.outcome.exit_code = NO_EXIT_CODE};

    if (verdict == VERDICT_NOT_STORED)
        return;
    if (latest && latest->verdict == verdict && store_can_amend(manager->store, &latest->end.request)) {
        idset_add(&latest->end.ids, job);
        return;
    }
    outcome_impose(&end.outcome, verdict);
    endings_add(manager, end, job, 0);
    manager->latest_ending->verdict = verdict;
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

#include "manager/bulk.h"

static const int JOBS_A_STEP = 2048;

static void on_stored(StoreRequest *barrier);

static void step(Bulk *bulk) {
    Scheduler *scheduler = &bulk->manager->scheduler;
    Job *job = NULL;

    for (int jobs = 0;
         bulk->visit && (job = scheduler_job_among(scheduler, bulk->jobs, bulk->from)) && jobs < JOBS_A_STEP;
         jobs++) {
        bulk->from = job->id + 1;
        bulk->visit(bulk, job);
    }
    if (bulk->end_step)
        bulk->end_step(bulk);
    if (bulk->cancellation ? !scheduler_continue_cancellation(scheduler, bulk->cancellation, JOBS_A_STEP)
                           : !job)
        bulk->from = 0;
    manager_act(bulk->manager);
    store_barrier(bulk->manager->store, &bulk->barrier, false, on_stored);
}

static void on_stored(StoreRequest *barrier) {
    Bulk *bulk = container_of(barrier, Bulk, barrier);

    (bulk->from ? step : bulk->done)(bulk);
}

void bulk_start(Bulk *bulk) {
    bulk->from = 1;
    if (bulk->cancellation)
        scheduler_begin_cancellation(&bulk->manager->scheduler, bulk->cancellation);
    step(bulk);
}

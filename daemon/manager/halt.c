#include "manager/halt.h"

#include "manager/bulk.h"
#include "manager/execution.h"
#include "manager/open_inputs.h"
#include "store/select.h"
#include "store/writes.h"

typedef struct Halt {
    Bulk bulk;
    Lane *lane;
    Selection selection;
    SelectJobs select;
    DoomBatch doom;    /* it shares the failure's commit, so that a crash cannot undo the halt */
    ListNode in_halts; /* of the manager, until `doom` is stored */
} Halt;

static void cancel_if_unstarted(Bulk *bulk, Job *job) {
    if (job_shown_state(job) != JOB_RUNNING)
        scheduler_cancel(&bulk->manager->scheduler, job, VERDICT_HALTED);
}

static void on_done(Bulk *bulk) {
    Halt *halt = OWNER(bulk, Halt, bulk);

    matches_free(&halt->select.matches);
    free(halt);
}

static void on_selected(StoreRequest *request) {
    Halt *halt = OWNER(request, Halt, select.request);

    halt->lane->halts--;
    lane_unref(&halt->lane);
    bulk_start(&halt->bulk);
}

static void on_doomed(StoreRequest *request) {
    Halt *halt = OWNER(request, Halt, doom.request);

    list_remove(&halt->bulk.manager->halts, &halt->in_halts);
    idset_free(&halt->doom.spared);
    store_select_jobs(halt->bulk.manager->store, &halt->select, on_selected);
}

/* Its batch is not known until it has reached its worker. */
static void spare(Halt *halt, Attempt *attempt) {
    const Assignment *assignment = job_assignment(attempt->job);

    idset_add(&halt->doom.spared, attempt->job->id);
    if (!assignment || assignment->batch->id == halt->doom.batch)
        attempt->halted_batch = halt->doom.batch;
}

void halt_batch(Manager *manager, BatchId batch, Lane *lane) {
    LIST_FOR_EACH(Halt, earlier, &manager->halts, in_halts)
        if (earlier->doom.batch == batch)
            return;

    Halt *halt = NEW(Halt);
    *halt = (Halt){
        {manager, &halt->select.matches.ids, .bans = true, .visit = cancel_if_unstarted, .done = on_done},
        lane,
        {.any_owner = true, .states = STATES_UNSTARTED, .batch = batch},
        {.selection = &halt->selection},
        {.batch = batch}};
    lane->references++;
    lane->halts++;
    pool_take_back_reserved(&manager->scheduler, lane->share->pool);
    open_inputs_cancel(manager, batch);
    FOR_EACH_ATTEMPT(attempt, lane->share->pool)
        spare(halt, attempt);
    list_append(&manager->halts, &halt->in_halts);
    store_doom_batch(manager->store, &halt->doom, on_doomed);
}

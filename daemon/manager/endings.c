#include "manager/endings.h"

#include <inttypes.h>

#include "base/clock.h"
#include "manager/events.h"

static const Usec MOMENT = 10 * MSEC;
static const size_t JOINED_RESULTS_MAX = 256 * KIB;

struct Ending {
    EndJobs end;
    Manager *manager;
    StopReason stop_reason; /* of unstarted jobs, which share one Ending */
    JobId cause;
    BatchId batch; /* 0 if it is not known */
    const Pool *pool;
    bool joinable; /* it is among the manager's `joinable_endings` */
    ListNode in_joinable;
    Usec began; /* its first job, whose times the others get */
    size_t results_size;
    Storage *storage; /* or NULL */
    int64_t reserved;
};

typedef struct BatchEnding {
    CutBatchShort cut;
    Manager *manager;
} BatchEnding;

static void close_to_joiners(Ending *ending) {
    if (TAKE(ending->joinable))
        list_remove(&ending->manager->joinable_endings, &ending->in_joinable);
}

static void on_stored(StoreRequest *request) {
    Ending *ending = container_of(request, Ending, end.request);
    Manager *manager = ending->manager;

    if (manager->latest_ending == ending)
        manager->latest_ending = NULL;
    close_to_joiners(ending);
    if (ending->storage)
        ending->storage->output -= ending->reserved;
    manager->unstored_results -= ending->results_size;
    observers_tell(manager, ending->batch, ending->batch ? idset_bounds(&ending->end.ids) : (IdRange){0});
    FOR_EACH_RANGE(jobs, &ending->end.ids)
        events_tell_jobs(manager,
                         ending->end.retry_at ? "retrying" : job_state_name(ending->end.outcome.state),
                         ending->pool, *jobs);
    if (!ending->end.retry_at)
        retention_note_ending(manager, ending->pool, ending->end.outcome.state);
    idset_free(&ending->end.ids);
    outcome_free(&ending->end.outcome);
    free(ending);
}

void endings_add(Manager *manager, EndJobs end, Subject subject) {
    JobId job = subject.job;
    Ending *ending = NEW(Ending);

    *ending = (Ending){.end = end,
                       .manager = manager,
                       .batch = subject.batch,
                       .pool = subject.pool,
                       .storage = subject.storage,
                       .reserved = subject.reserved};
    ending->end.outcome.ended = wall_now();
    idset_add(&ending->end.ids, job);
    if (end.outcome.state == JOB_INTERRUPTED && !end.retry_at)
        idset_add(&manager->interrupted, job);
    store_end_jobs(manager->store, &ending->end, on_stored);
    manager->latest_ending = ending;
}

/* Handlers answer in turns, so it need not be the latest, and the job need not be the next. */
static Ending *find_joinable(Manager *manager, const EndJobs *end, Subject subject) {
    LIST_FOR_EACH(Ending, ending, &manager->joinable_endings, in_joinable) {
        if (!store_is_unsent(manager->store, &ending->end.request) ||
            ending->results_size > JOINED_RESULTS_MAX)
            close_to_joiners(ending);
        else if (ending->batch == subject.batch && ending->end.attempt == end->attempt &&
                 ending->began >= subject.queued_at)
            return ending;
    }
    return NULL;
}

void endings_add_payload(Manager *manager, EndJobs end, Subject subject, Usec duration) {
    Buffer *result = &end.outcome.results;
    size_t size = result->size;
    bool is_plain =
        subject.has_siblings && !end.outcome.reason && duration < MOMENT && size <= INLINE_OUTPUT_MAX;
    Ending *ending = is_plain ? find_joinable(manager, &end, subject) : NULL;

    if (ending) {
        end_jobs_add_result(&ending->end, subject.job, slice_of(result));
        buffer_free(result);
        ending->reserved += subject.reserved;
    } else {
        end.started = end.attempt > 0 ? wall_now() - duration : 0;
        endings_add(manager, end, subject);
        ending = manager->latest_ending;
        ending->began = manager->scheduler.now - duration;
        ending->joinable = is_plain;
        if (is_plain)
            list_append(&manager->joinable_endings, &ending->in_joinable);
    }
    ending->results_size += size;
    manager->unstored_results += size;
}

void endings_add_unstarted(Manager *manager, Subject subject, StopReason stop_reason, JobId cause) {
    Ending *latest = manager->latest_ending;
    EndJobs end = {.outcome.exit_code = NO_EXIT_CODE};

    if (stop_reason == STOP_NOT_STORED)
        return;
    if (latest && latest->stop_reason == stop_reason && latest->cause == cause &&
        latest->pool == subject.pool && store_is_latest_unsent(manager->store, &latest->end.request)) {
        idset_add(&latest->end.ids, subject.job);
        return;
    }
    outcome_impose(&end.outcome, stop_reason);
    if (cause) {
        free(end.outcome.reason);
        end.outcome.reason = xasprintf("job %" PRId64 " did not succeed", cause);
    }
    endings_add(manager, end, subject);
    manager->latest_ending->stop_reason = stop_reason;
    manager->latest_ending->cause = cause;
}

static void on_stop_recorded(StoreRequest *request) {
    AUTO_FREE RequestStop *stop = container_of(request, RequestStop, request);

    idset_free(&stop->ids);
}

void endings_record_stop(Manager *manager, IdSet jobs, StopReason stop_reason) {
    RequestStop *stop = NEW(RequestStop);

    *stop =
        (RequestStop){.ids = jobs, .stop = stop_reason == STOP_HALTED ? HALT_REQUESTED : CANCEL_REQUESTED};
    store_request_stop(manager->store, stop, on_stop_recorded);
}

static void on_batch_stored(StoreRequest *request) {
    BatchEnding *ending = container_of(request, BatchEnding, cut.request);

    observers_tell_all(ending->manager);
    free(ending);
}

void endings_close_input(Manager *manager, BatchId batch, InputState input) {
    BatchEnding *ending = NEW(BatchEnding);

    *ending = (BatchEnding){.cut = {.batch = batch, .input = input}, .manager = manager};
    store_cut_batch_short(manager->store, &ending->cut, on_batch_stored);
}

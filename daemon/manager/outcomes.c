/* Builds the writes that store outcomes. A write can take more outcomes until it is sent to the store's
 * thread. */
#include "manager/outcomes.h"

#include <inttypes.h>

#include "base/clock.h"

constexpr Usec MOMENT = 10 * MSEC;
constexpr size_t JOINED_RESULTS_MAX = 256 * KIB;

struct OutcomeWrite {
    EndJobs end;
    Outcomes *outcomes;
    StopReason stop_reason; /* of unstarted jobs, which share one OutcomeWrite */
    JobId cause;
    BatchId batch; /* 0 if it is not known */
    const Pool *pool;
    bool joinable; /* it is among `Outcomes.joinable` */
    ListNode in_joinable;
    Usec began; /* its first job, whose times the others get */
    size_t results_size;
    Quota *quota; /* or NULL */
    int64_t reserved;
};

static void close_to_joiners(OutcomeWrite *write) {
    if (TAKE(write->joinable))
        list_remove(&write->outcomes->joinable, &write->in_joinable);
}

static void on_stored(StoreRequest *request) {
    OutcomeWrite *write = container_of(request, OutcomeWrite, end.request);
    Outcomes *outcomes = write->outcomes;

    if (outcomes->latest == write)
        outcomes->latest = nullptr;
    close_to_joiners(write);
    if (write->quota)
        write->quota->used -= write->reserved;
    outcomes->unstored_results -= write->results_size;
    observers_tell(outcomes->observers, write->batch,
                   write->batch ? idset_bounds(&write->end.ids) : (IdRange){});
    FOR_EACH_RANGE(jobs, &write->end.ids)
        events_tell_jobs(outcomes->events,
                         write->end.retry_at ? "retrying" : job_state_name(write->end.outcome.state),
                         write->pool, *jobs);
    if (!write->end.retry_at)
        retention_note_ending(outcomes->retention, write->pool, write->end.outcome.state);
    idset_free(&write->end.ids);
    outcome_free(&write->end.outcome);
    free(write);
}

void outcomes_add(Outcomes *outcomes, EndJobs end, EndedJob ended) {
    JobId job = ended.job;
    OutcomeWrite *write = NEW(OutcomeWrite);

    *write = (OutcomeWrite){.end = end,
                            .outcomes = outcomes,
                            .batch = ended.batch,
                            .pool = ended.pool,
                            .quota = ended.quota,
                            .reserved = ended.reserved};
    if (!end.outcome.ended)
        write->end.outcome.ended = wall_now();
    idset_add(&write->end.ids, job);
    if (end.outcome.state == JOB_INTERRUPTED && !end.retry_at)
        idset_add(&outcomes->interrupted, job);
    if ((end.outcome.state == JOB_FAILED || end.outcome.state == JOB_TIMED_OUT) && !end.retry_at)
        failures_add(&outcomes->failures, ended.owner, ended.pool, (IdRange){job, job},
                     write->end.outcome.ended);
    store_end_jobs(outcomes->store, &write->end, on_stored);
    outcomes->latest = write;
}

/* Finds an unsent write that this result can join. Handlers answer in turns, so the write need not be the
 * latest, and its jobs need not be consecutive. */
static OutcomeWrite *find_joinable(Outcomes *outcomes, const EndJobs *end, EndedJob ended) {
    LIST_FOR_EACH(OutcomeWrite, write, &outcomes->joinable, in_joinable) {
        if (!store_is_unsent(outcomes->store, &write->end.request) ||
            write->results_size > JOINED_RESULTS_MAX)
            close_to_joiners(write);
        else if (write->batch == ended.batch && write->pool == ended.pool &&
                 write->end.attempt == end->attempt &&
                 words_equal(&write->end.outcome.holds, &end->outcome.holds) &&
                 write->began >= ended.queued_at)
            return write;
    }
    return nullptr;
}

void outcomes_add_result(Outcomes *outcomes, EndJobs end, EndedJob ended, Usec duration) {
    Buffer *result = &end.outcome.results;
    size_t size = result->size;
    bool is_plain = ended.has_siblings && !ended.has_log && !end.outcome.reason && duration < MOMENT &&
                    size <= INLINE_OUTPUT_MAX;
    OutcomeWrite *write = is_plain ? find_joinable(outcomes, &end, ended) : nullptr;

    if (write) {
        end_jobs_add_result(&write->end, ended.job, slice_of(result));
        outcome_free(&end.outcome);
        write->reserved += ended.reserved;
    } else {
        end.started = end.attempt > 0 ? wall_now() - duration : 0;
        outcomes_add(outcomes, end, ended);
        write = outcomes->latest;
        write->began = outcomes->scheduler->now - duration;
        write->joinable = is_plain;
        if (is_plain)
            list_append(&outcomes->joinable, &write->in_joinable);
    }
    write->results_size += size;
    outcomes->unstored_results += size;
}

void outcomes_add_unstarted(Outcomes *outcomes, EndedJob ended, StopReason stop_reason, JobId cause) {
    OutcomeWrite *latest = outcomes->latest;
    EndJobs end = {.outcome.exit_code = NO_EXIT_CODE};

    if (stop_reason == STOP_NOT_STORED)
        return;
    if (latest && latest->stop_reason == stop_reason && latest->cause == cause &&
        latest->pool == ended.pool && store_is_latest_unsent(outcomes->store, &latest->end.request)) {
        idset_add(&latest->end.ids, ended.job);
        return;
    }
    outcome_impose(&end.outcome, stop_reason);
    if (cause) {
        free(end.outcome.reason);
        end.outcome.reason = cause == CAUSE_CUT_SHORT
                                 ? xstrdup("the input of a map that it needs was cut short")
                                 : xasprintf("job %" PRId64 " did not succeed", cause);
    }
    outcomes_add(outcomes, end, ended);
    outcomes->latest->stop_reason = stop_reason;
    outcomes->latest->cause = cause;
}

static void on_stop_recorded(StoreRequest *request) {
    AUTO_FREE RequestStop *stop = container_of(request, RequestStop, request);

    idset_free(&stop->ids);
}

void outcomes_record_stop(const Outcomes *outcomes, IdSet jobs, StopReason stop_reason) {
    RequestStop *stop = NEW(RequestStop);

    *stop =
        (RequestStop){.ids = jobs, .stop = stop_reason == STOP_HALTED ? HALT_REQUESTED : CANCEL_REQUESTED};
    store_request_stop(outcomes->store, stop, on_stop_recorded);
}

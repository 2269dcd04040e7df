/* Puts the store's unfinished jobs back in the scheduler, and ends the attempts that a crash cut off. */
#include "manager/restore.h"

#include <inttypes.h>

#include "base/clock.h"
#include "exec/capture.h"
#include "exec/strays.h"
#include "manager/dependencies.h"
#include "manager/outcomes.h"
#include "manager/pools.h"
#include "store/crashes.h"
#include "store/recovery.h"

/* A batch that halts because the crash has failed one of its jobs. */
typedef struct Halt {
    BatchId batch;
    Pool *pool;
} Halt;

typedef struct Restoration {
    Recovery recovery;
    Manager *manager;
    IdSet were_running;
    ARRAY_OF(Halt) halts; /* for when all jobs have been restored */

    /* Of the last span, and most likely of the next. */
    BatchId batch;
    Usec due;
    bool has_begun;
    int crashes;
    Admission admission;
} Restoration;

static StopReason crash_stop_reason(const UnfinishedSpan *span) {
    if (span->mode == BATCH_ATTACHED)
        return STOP_CALLER_CUT_OFF;
    if (span->stop_request == CANCEL_REQUESTED)
        return STOP_CANCELLED;
    return span->kind == KIND_PAYLOAD ? STOP_CAUSES_CRASHES : STOP_CRASH;
}

/* A job whose start was stored is a span of its own. Returns when it is tried again, or 0. */
static Usec end_attempt(Manager *manager, const UnfinishedSpan *span, const Pool *pool) {
    EndJobs end = {.outcome.exit_code = NO_EXIT_CODE, .attempt = span->attempts, .files = FILES_UNFLUSHED};
    JobId id = span->ids.first;

    if (span->kind == KIND_PAYLOAD)
        end.started = manager->started; /* the store does not know when it really began */
    else
        capture_salvage(manager->instance->context.output_directory, id, span->attempts, &end.outcome);
    outcome_impose(&end.outcome, crash_stop_reason(span));
    if (log_limit_allows(&manager->executor.failure_log, "jobs that fail"))
        log_about(LOG_WARNING, (LogSubject){.job = id}, "job %" PRId64 " %s: %s", id,
                  job_state_name(end.outcome.state), end.outcome.reason);

    Usec delay = span->stop_request ? NEVER
                                    : retry_delay_after(&manager->scheduler, pool, span->whole, span->tries,
                                                        end.outcome.state);
    end.retry_at = delay == NEVER ? 0 : usec_after(wall_now(), delay);
    outcomes_add(&manager->outcomes, end, (EndedJob){id, span->batch, pool});
    return end.retry_at;
}

/* Queues a span again. A job that has been tried before has already passed its dependencies. */
static void queue_span(Restoration *self, const UnfinishedSpan *span, Usec due) {
    Scheduler *scheduler = &self->manager->scheduler;
    Admission *admission = &self->admission;
    bool has_begun = span->tries > 0;

    if (self->batch != span->batch || self->due != due || self->has_begun != has_begun ||
        self->crashes != span->crashes) {
        Admission last = TAKE(*admission);
        admission->subqueue = scheduler_subqueue(scheduler, span->pool, span->user, &span->needs, span->kind);
        admission->batch =
            span->halts ? scheduler_batch(scheduler, span->batch, admission_pool(admission)) : NULL;
        admission->gate =
            gate_for_batch(scheduler, self->manager->store, has_begun ? NULL : span->whole, due);
        admission_note_crashes(admission, span->crashes);
        admission_clear(scheduler, &last);
        self->batch = span->batch;
        self->due = due;
        self->has_begun = has_begun;
        self->crashes = span->crashes;
    }
    admission->priority = span->priority;

    Usec age = MAX(self->manager->started - MAX(span->submitted, due), 0);
    for (JobId id = span->ids.first; id <= span->ids.last; id++)
        scheduler_restore_job(scheduler, admission, id, age);
}

static void interrupt_job(Restoration *self, const UnfinishedSpan *span, Pool *pool) {
    Usec due = end_attempt(self->manager, span, pool);

    if (due)
        queue_span(self, span, due);
    else if (span->halts && !span->stop_request)
        ARRAY_ADD(&self->halts, (Halt){span->batch, pool});
}

/* Its last delivery becomes an attempt. If it has retries, it stays isolated for those. */
static void convict_payload(Restoration *self, UnfinishedSpan span, Pool *pool) {
    store_uncount_crash(self->manager->store, span.ids.first);
    span.crashes--;
    span.attempts++;
    span.tries++;
    interrupt_job(self, &span, pool);
}

static void end_unstarted(Manager *manager, const UnfinishedSpan *span, const Pool *pool) {
    static const StopReason stop_reasons[] = {[NO_STOP_REQUEST] = STOP_CALLER_CUT_OFF,
                                              [CANCEL_REQUESTED] = STOP_CANCELLED,
                                              [HALT_REQUESTED] = STOP_HALTED};

    for (JobId id = span->ids.first; id <= span->ids.last; id++)
        outcomes_add_unstarted(&manager->outcomes, (EndedJob){id, .pool = pool},
                               stop_reasons[MIN(span->stop_request, HALT_REQUESTED)], 0);
}

/* A time that was stored while the clock was ahead must not make the job wait longer than it was meant to. */
static Usec plausible_due(const Manager *manager, const UnfinishedSpan *span, const Pool *pool) {
    Usec longest_wait = span->tries > 0 && pool->configured ? retry_backoff_max(pool->limits.retry_delay)
                        : span->tries > 0                   ? NEVER
                                                            : MAX(span->due - span->submitted, 0);

    return MIN(span->due, usec_after(manager->started, longest_wait));
}

static void found_span(Recovery *recovery, const UnfinishedSpan *span) {
    Restoration *self = container_of(recovery, Restoration, recovery);
    Pool *pool = scheduler_restore_pool(&self->manager->scheduler, span->pool);

    if (span->state == JOB_RUNNING && span->kind == KIND_COMMAND) {
        idset_add(&self->were_running, span->ids.first);
        interrupt_job(self, span, pool);
    } else if (span->stop_request || span->mode == BATCH_ATTACHED) {
        end_unstarted(self->manager, span, pool);
    } else if (span->crashes >= CRASHES_TO_CONVICT) {
        convict_payload(self, *span, pool);
    } else {
        queue_span(self, span, plausible_due(self->manager, span, pool));
    }
}

static void found_pool(Recovery *recovery, const PoolChanges *changes) {
    pools_restore(&container_of(recovery, Restoration, recovery)->manager->scheduler, changes);
}

static void found_usage(Recovery *recovery, Usage usage) {
    Manager *manager = container_of(recovery, Restoration, recovery)->manager;

    users_add_usage(&manager->users, usage);
    scheduler_user(&manager->scheduler, usage.user); /* some limits apply only if there are several users */
}

static void found_pin(Recovery *recovery, StoredPin pin, int pidfd) {
    pins_inherit(&container_of(recovery, Restoration, recovery)->manager->pins, pin, pidfd);
}

static bool has_handlers(const Scheduler *scheduler) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (pool->handlers)
            return true;
    return false;
}

static void end_strays(const Manager *manager, const IdSet *jobs) {
    int strays = jobs->size > 0 || has_handlers(&manager->scheduler)
                     ? kill_strays(manager->instance->context.socket_path, jobs)
                     : 0;

    if (strays > 0)
        log_warning("killed %d process%s left over from the last daemon's jobs", strays,
                    strays == 1 ? "" : "es");
}

static void follow_file(Manager *manager) {
    AUTO_WORDS Words changes = {0};
    AUTO_FREE char *conflict = scheduler_find_conflict(&manager->scheduler);

    pools_follow_file(&manager->scheduler, manager->store, &changes);
    FOR_EACH_WORD(change, &changes)
        log_info("%s", change);
    /* Refusing to start would leave no way to cancel them. */
    if (conflict)
        log_warning("%s; they wait until the configuration has that again", conflict);
}

int manager_restore(Manager *manager) {
    Restoration self = {
        .recovery = {found_span, found_pool, found_usage, found_pin,
                     .interrupted_since = wall_now() - INTERRUPTION_NOTICE},
        .manager = manager,
    };
    int r = store_recover(manager->store, &self.recovery);

    scheduler_restore_last_id(&manager->scheduler, self.recovery.last_job);
    manager->submissions.last_batch = self.recovery.last_batch;
    FOR_EACH_RANGE(range, &self.recovery.interrupted)
        idset_add_range(&manager->outcomes.interrupted, *range);
    manager->open_inputs.orphans = self.recovery.open_batches;
    end_strays(manager, &self.were_running);
    admission_clear(&manager->scheduler, &self.admission);
    ARRAY_FOR_EACH(halt, &self.halts)
        scheduler_halt_batch(&manager->scheduler, halt->batch, halt->pool);
    LIST_FOR_EACH(Pool, pool, &manager->scheduler.pools, in_scheduler)
        if (pool->handlers && self.recovery.crashes >= CRASHES_TO_SUSPECT)
            scheduler_suspect_next_payloads(&manager->scheduler, pool);
    store_note_daemon_started(manager->store);
    follow_file(manager);
    ARRAY_FREE(&self.halts);
    idset_free(&self.recovery.interrupted);
    idset_free(&self.were_running);
    return r;
}

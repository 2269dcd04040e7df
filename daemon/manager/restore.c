/* Puts the store's unfinished jobs back in the scheduler. A command that the store has as running is adopted
 * if its runner is still there, and ended with the outcome that its runner has saved. If it never reached a
 * runner, it is queued again. Only if none of that can be shown is it interrupted. */
#include "manager/restore.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "exec/orphans.h"
#include "exec/strays.h"
#include "manager/commands.h"
#include "manager/dependencies.h"
#include "manager/outcomes.h"
#include "manager/pools.h"
#include "runner/capture.h"
#include "runner/cgroup.h"
#include "store/copy.h"
#include "store/crashes.h"
#include "store/recovery.h"

typedef struct Restoration {
    Recovery recovery;
    Manager *manager;
    Orphans *orphans;
    int error;
    int64_t adopted;
    IdSet interrupted;
    IdSet halts; /* batches that the crash has failed a job of, for when all jobs have been restored */

    /* Of the last span, and most likely of the next. */
    UnfinishedSpan last;
    Admission admission;
} Restoration;

static StopReason crash_stop_reason(const UnfinishedSpan *span) {
    if (span->mode == BATCH_ATTACHED)
        return STOP_CALLER_CUT_OFF;
    if (span->stop_request == CANCEL_REQUESTED)
        return STOP_CANCELLED;
    return span->kind == KIND_PAYLOAD ? STOP_CAUSES_CRASHES : STOP_CRASH;
}

static EndJobs crashed_attempt(const Manager *manager, const UnfinishedSpan *span) {
    EndJobs end = {.outcome.exit_code = NO_EXIT_CODE, .attempt = span->attempts, .files = FILES_UNFLUSHED};

    if (span->kind == KIND_PAYLOAD)
        end.started = manager->started; /* the store does not know when it really began */
    else
        capture_salvage(manager->instance->context.output_directory, span->ids.first, span->attempts,
                        &end.outcome);
    outcome_impose(&end.outcome, store_is_new_copy(manager->store) && crash_stop_reason(span) == STOP_CRASH
                                     ? STOP_COPIED
                                     : crash_stop_reason(span));
    return end;
}

static EndJobs saved_attempt(const UnfinishedSpan *span, RunnerReport *report) {
    EndJobs end = {.outcome = TAKE(report->outcome),
                   .attempt = span->attempts,
                   .files = report->left_scratch_files ? FILES_HAVE_SCRATCH : FILES_SEALED};

    words_add_all(&end.outcome.holds, &report->memo);
    if (report->stop_reason)
        explain_stop(&end.outcome,
                     &(AttemptEnd){.stop_reason = stop_reason_for(span->whole, report->stop_reason),
                                   .limit = report->stop_reason == STOP_STALLED ? report->stall_timeout
                                                                                : report->timeout,
                                   .limit_is_own = report->timeout == span->whole->timeout});
    return end;
}

static bool is_admitted_alike(const UnfinishedSpan *a, const UnfinishedSpan *b) {
    return a->batch == b->batch && a->edit == b->edit && !a->stop_request == !b->stop_request &&
           a->due.time == b->due.time && a->due.is_fixed == b->due.is_fixed && a->is_paused == b->is_paused &&
           !a->tries == !b->tries && a->crashes == b->crashes;
}

/* A job that has been tried before has already passed its dependencies. */
static Admission admission_for_span(Manager *manager, const UnfinishedSpan *span) {
    Scheduler *scheduler = &manager->scheduler;
    Admission admission = {scheduler_subqueue(scheduler, span->pool, span->user, &span->needs, span->kind),
                           .is_moved = span->edit};
    GateTerms terms = gate_terms_for(span->due);

    terms.is_paused = span->is_paused;
    terms.is_backoff = span->tries > 0;
    admission.gate =
        gate_for_batch(scheduler, manager->store, span->tries > 0 ? nullptr : span->whole, terms);
    admission.group = user_queue_group(admission.subqueue->user_queue, span->group);
    admission.batch = span->halts && !span->stop_request ? scheduler_batch(scheduler, span->batch) : nullptr;
    admission_note_crashes(&admission, span->crashes);
    admission_limit_map(&admission, span->batch, span->max_running);
    return admission;
}

static void queue_span(Restoration *self, UnfinishedSpan stored, Due due) {
    const UnfinishedSpan *span = &stored;
    Scheduler *scheduler = &self->manager->scheduler;
    Admission *admission = &self->admission;

    stored.due = due;
    if (!is_admitted_alike(&self->last, span)) {
        Admission former = TAKE(*admission);
        *admission = admission_for_span(self->manager, span);
        admission_clear(scheduler, &former);
        self->last = stored;
    }
    admission->priority = span->priority;
    admission->no_prefetch = span->mode == BATCH_ATTACHED && span->kind == KIND_COMMAND;
    if (span->mode == BATCH_ATTACHED) {
        if (!admission->gate && span->state != JOB_RUNNING)
            admission->gate = gate_new(scheduler, (GateTerms){});
        attachments_await_caller(&self->manager->attachments, span->ids.first, admission->gate);
    }

    Usec age = MAX(self->manager->started - MAX(span->submitted, due.time), 0);
    for (JobId id = span->ids.first; id <= span->ids.last; id++)
        scheduler_restore_job(scheduler, admission, id, age);
}

/* A job whose start was stored is a span of its own. The back-off before its retry has begun when it ended.
 */
static void end_attempt(Restoration *self, const UnfinishedSpan *span, Pool *pool, EndJobs end) {
    Manager *manager = self->manager;
    JobState state = end.outcome.state;
    JobId id = span->ids.first;
    Usec delay = span->stop_request
                     ? NEVER
                     : retry_delay_after(&manager->scheduler, pool, span->whole, span->tries, state);

    log_outcome(&manager->executor, (LogSubject){pool->name, .job = id}, &end.outcome, delay);
    end.retry_at =
        delay == NEVER
            ? 0
            : usec_after(end.outcome.ended ? MIN(end.outcome.ended, wall_now()) : wall_now(), delay);
    outcomes_add(&manager->outcomes, end, (EndedJob){id, span->batch, pool, span->user});
    if (end.retry_at)
        queue_span(self, *span, (Due){end.retry_at});
    else if (span->halts && !span->stop_request && state_in(state, STATES_RETRIED))
        idset_add(&self->halts, span->batch);
}

/* Its last delivery becomes an attempt. If it has retries, it stays isolated for those. */
static void convict_payload(Restoration *self, UnfinishedSpan span, Pool *pool) {
    store_uncount_crash(self->manager->store, span.ids.first);
    span.crashes--;
    span.attempts++;
    span.tries++;
    end_attempt(self, &span, pool, crashed_attempt(self->manager, &span));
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
static Due plausible_due(const Manager *manager, const UnfinishedSpan *span, const Pool *pool) {
    Usec longest_wait = span->tries > 0 && pool->configured ? retry_backoff_max(pool->limits.retry_delay)
                        : span->tries > 0                   ? NEVER
                                                            : MAX(span->due.time - span->submitted, 0);

    if (span->kind == KIND_PAYLOAD && span->attempts > span->tries)
        longest_wait = MAX(longest_wait, RETRY_AFTER_MAX); /* its handler may have put it off */
    return span->due.is_fixed ? span->due
                              : (Due){MIN(span->due.time, usec_after(manager->started, longest_wait))};
}

static void restore_unstarted(Restoration *self, const UnfinishedSpan *span, Pool *pool) {
    if (span->stop_request || (span->mode == BATCH_ATTACHED && !self->orphans->is_same_boot))
        end_unstarted(self->manager, span, pool);
    else if (span->crashes >= CRASHES_TO_CONVICT)
        convict_payload(self, *span, pool);
    else
        queue_span(self, *span, plausible_due(self->manager, span, pool));
}

static void adopt(Restoration *self, const UnfinishedSpan *span, Orphan *orphan) {
    Manager *manager = self->manager;
    const RunnerReport *report = &orphan->report;
    UnfinishedSpan running = *span;

    running.is_paused = false; /* which would put it at a gate */
    queue_span(self, running, (Due){});
    Job *job = scheduler_find_job(&manager->scheduler, span->ids.first);
    Attempt *attempt = scheduler_adopt_job(
        &manager->scheduler, job,
        &(AdoptedAttempt){.ran = report->ran,
                          .own_timeout = span->whole->timeout,
                          .timeout = span->edit && report->version >= FIRST_PROTOCOL_WITH_UPDATE
                                         ? MIN(span->whole->timeout, job_pool(job)->limits.job_timeout)
                                         : report->timeout,
                          .stall_timeout = report->stall_timeout,
                          .grants = &report->memo,
                          .is_paused = span->is_paused,
                          .is_last = span->stop_request});
    self->error = workers_start_adopted(&manager->workers, attempt, orphan->runner);
    if (self->error < 0)
        return;
    orphan->is_taken = true;
    self->adopted++;
    command_adopt(&manager->executor, attempt, span, report);
    if (span->stop_request == CANCEL_REQUESTED)
        scheduler_cancel(&manager->scheduler, job, STOP_CANCELLED);
}

static void restore_started_command(Restoration *self, UnfinishedSpan span, Pool *pool) {
    Orphan *orphan = orphans_find(self->orphans, span.ids.first, span.attempts);

    if (orphan && orphan->runner.pid) {
        adopt(self, &span, orphan);
    } else if (orphan) {
        end_attempt(self, &span, pool, saved_attempt(&span, &orphan->report));
    } else if (self->orphans->are_complete) {
        store_undo_start(self->manager->store, span.ids.first);
        span.state = JOB_QUEUED;
        span.attempts--;
        span.tries--;
        restore_unstarted(self, &span, pool);
    } else {
        idset_add(&self->interrupted, span.ids.first);
        end_attempt(self, &span, pool, crashed_attempt(self->manager, &span));
    }
}

static void found_span(Recovery *recovery, const UnfinishedSpan *span) {
    Restoration *self = container_of(recovery, Restoration, recovery);
    Pool *pool = scheduler_restore_pool(&self->manager->scheduler, span->pool);

    if (self->error < 0)
        return;
    if (span->state == JOB_RUNNING && span->kind == KIND_COMMAND)
        restore_started_command(self, *span, pool);
    else
        restore_unstarted(self, span, pool);
}

static void found_pool(Recovery *recovery, const PoolChanges *changes) {
    pools_restore(&container_of(recovery, Restoration, recovery)->manager->scheduler, changes);
}

static void found_start(Recovery *recovery, const char *name, Usec time) {
    Scheduler *scheduler = &container_of(recovery, Restoration, recovery)->manager->scheduler;
    Pool *pool = scheduler_find_pool(scheduler, name);

    if (pool)
        rate_note_start(pool, monotonic_now() - MAX(wall_now() - time, 0));
}

static void found_usage(Recovery *recovery, Usage usage) {
    Manager *manager = container_of(recovery, Restoration, recovery)->manager;

    users_add_usage(&manager->users, usage);
    scheduler_user(&manager->scheduler, usage.user); /* some limits apply only if there are several users */
}

static void found_pin(Recovery *recovery, StoredPin pin, int pidfd) {
    pins_inherit(&container_of(recovery, Restoration, recovery)->manager->pins, pin, pidfd);
}

static void found_failures(Recovery *recovery, uid_t owner, const char *pool, IdRange jobs, Usec ended) {
    Manager *manager = container_of(recovery, Restoration, recovery)->manager;

    failures_add(&manager->outcomes.failures, owner, scheduler_restore_pool(&manager->scheduler, pool), jobs,
                 ended);
}

static bool has_handlers(const Scheduler *scheduler) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (pool->handlers)
            return true;
    return false;
}

static void end_strays(const Manager *manager, const IdSet *jobs) {
    int strays = jobs->size > 0 || has_handlers(&manager->scheduler)
                     ? kill_strays(manager->instance->context.socket_path, jobs, true)
                     : 0;

    if (strays > 0)
        log_warning("killed %d process%s left over from the last daemon's jobs", strays,
                    strays == 1 ? "" : "es");
}

static void follow_file(Manager *manager) {
    AUTO_WORDS Words changes = {};
    AUTO_FREE char *conflict = scheduler_find_conflict(&manager->scheduler);

    pools_follow_file(&manager->scheduler, manager->store, &changes);
    FOR_EACH_WORD(change, &changes)
        log_info("%s", change);
    /* Refusing to start would leave no way to cancel them. */
    if (conflict)
        log_warning(
            "the configuration does not suit the stored jobs: %s; those that have not started wait until it does",
            conflict);
}

typedef struct Cleanup {
    StoreRequest barrier;
    Orphans orphans;
} Cleanup;

static void forget_orphans(Database *, StoreRequest *barrier) {
    orphans_forget(&container_of(barrier, Cleanup, barrier)->orphans);
}

static void on_orphans_forgotten(StoreRequest *barrier) {
    free(container_of(barrier, Cleanup, barrier));
}

/* The files go on the store's thread, once the outcomes from them are on disk. */
static void clean_up_after_orphans(const Restoration *self) {
    AUTO_IDSET IdSet adopted = orphans_dismiss_rest(self->orphans);
    Cleanup *cleanup = NEW(Cleanup);

    cgroups_remove_except(self->manager->instance->context.cgroup_tree, &adopted);
    if (!store_is_new_copy(self->manager->store))
        end_strays(self->manager, &self->interrupted);
    while (waitpid(-1, nullptr, WNOHANG) > 0)
        continue; /* a daemon that has executed itself anew is still the parent of runners that have exited */
    cleanup->orphans = *self->orphans;
    store_write(
        self->manager->store, &cleanup->barrier,
        (StoreRequest){.committed = forget_orphans, .done = on_orphans_forgotten, .retries_forever = true});
    if (self->adopted > 0)
        log_info("adopted %" PRId64 " running job%s", self->adopted, plural(self->adopted));
}

int manager_restore(Manager *manager) {
    Orphans orphans;
    Restoration self = {
        .recovery = {found_span, found_pool, found_start, found_usage, found_pin, found_failures,
                     .interrupted_since = wall_now() - INTERRUPTION_NOTICE,
                     .failed_since = wall_now() - FAILURES_KEPT},
        .manager = manager,
        .orphans = &orphans,
    };
    int r = orphans_gather(&orphans, manager->instance->paths.store);

    /* After a failure the runners are left as they are, for the next try. */
    if (r < 0)
        return r;
    orphans.are_complete &= !store_is_new_copy(manager->store);
    scheduler_set_time(&manager->scheduler, monotonic_now());
    r = store_recover(manager->store, &self.recovery);
    if (r < 0 || self.error < 0)
        return MIN(r, self.error);

    scheduler_restore_last_id(&manager->scheduler, self.recovery.last_job);
    manager->submissions.last_batch = self.recovery.last_batch;
    FOR_EACH_RANGE(range, &self.recovery.interrupted)
        idset_add_range(&manager->outcomes.interrupted, *range);
    manager->open_inputs.orphans = self.recovery.open_batches;
    clean_up_after_orphans(&self);
    admission_clear(&manager->scheduler, &self.admission);
    FOR_EACH_ID(batch, &self.halts)
        scheduler_halt_batch(&manager->scheduler, batch);
    LIST_FOR_EACH(Pool, pool, &manager->scheduler.pools, in_scheduler)
        if (pool->handlers && self.recovery.crashes >= CRASHES_TO_SUSPECT)
            scheduler_suspect_next_payloads(&manager->scheduler, pool);
    store_note_daemon_started(manager->store);
    follow_file(manager);
    idset_free(&self.halts);
    idset_free(&self.recovery.interrupted);
    idset_free(&self.interrupted);
    return 0;
}

#include "manager/restore.h"

#include <inttypes.h>

#include "base/clock.h"
#include "exec/capture.h"
#include "exec/strays.h"
#include "manager/endings.h"
#include "manager/pools.h"
#include "manager/storage.h"
#include "store/recovery.h"

typedef struct Restoration {
    Recovery recovery;
    Manager *manager;
    BatchId batch; /* of the last job, and most likely of the next */
    Lane *lane;
    Buffer running; /* an array of UnfinishedJob */
} Restoration;

static void found_job(Recovery *recovery, const UnfinishedJob *job) {
    Restoration *self = OWNER(recovery, Restoration, recovery);
    Scheduler *scheduler = &self->manager->scheduler;

    if (job->state == JOB_RUNNING) {
        buffer_add(&self->running, job, sizeof *job);
    } else if (job->kind == BATCH_ATTACHED) {
        endings_add_unstarted(self->manager, job->id, VERDICT_CALLER_CUT_OFF);
    } else {
        if (self->batch != job->batch) {
            lane_unref(&self->lane);
            self->lane =
                pool_lane(scheduler_restore_pool(scheduler, job->pool), scheduler_user(scheduler, job->user),
                          needs_from_words(scheduler, &job->needs));
            self->batch = job->batch;
        }
        scheduler_restore_job(scheduler, self->lane, job->priority, job->id);
    }
}

static void found_pool(Recovery *recovery, const PoolChanges *changes) {
    pools_restore(OWNER(recovery, Restoration, recovery)->manager, changes);
}

static void found_usage(Recovery *recovery, Usage usage) {
    Storage *storage =
        &scheduler_user(&OWNER(recovery, Restoration, recovery)->manager->scheduler, usage.user)->storage;

    storage->output = usage.output;
    storage->commands = usage.commands;
    storage->saved = usage.output + usage.commands;
}

static void end_running_jobs(Manager *manager, const UnfinishedJob *jobs, size_t count) {
    const Site *site = &manager->instance->site;
    AUTO_IDSET IdSet ids = {0};

    for (size_t i = 0; i < count; i++)
        idset_add(&ids, jobs[i].id);
    int strays = kill_strays(site->socket_path, &ids);
    if (strays > 0)
        log_warning("killed %d process%s left over from the last daemon's jobs", strays,
                    strays == 1 ? "" : "es");

    for (const UnfinishedJob *job = jobs; job < jobs + count; job++) {
        EndJobs end = {.outcome.exit_code = NO_EXIT_CODE, .attempt = job->attempts, .files = FILES_UNFLUSHED};
        capture_salvage(site->output_directory, job->id, job->attempts, &end.outcome);
        User *user = scheduler_user(&manager->scheduler, job->user);
        user->storage.output += end.outcome.output[STREAM_OUT].size + end.outcome.output[STREAM_ERR].size;
        storage_save_if_grown(manager, user);
        outcome_impose(&end.outcome, job->kind == BATCH_ATTACHED ? VERDICT_CALLER_CUT_OFF : VERDICT_CRASH);
        if (log_limit_allows(&manager->failure_log))
            log_about(LOG_WARNING, (LogSubject){.job = job->id}, "job %" PRId64 " %s: %s", job->id,
                      job_state_name(end.outcome.state), end.outcome.reason);
        endings_add(manager, end, job->id, job->batch);
    }
}

static void follow_file(Manager *manager) {
    AUTO_BUFFER Buffer changes = {0};
    AUTO_FREE char *objection = scheduler_objection(&manager->scheduler);

    pools_follow_file(manager, &changes);
    FOR_EACH_WORD(change, &changes)
        log_info("%s", change);
    /* Refusing to start would leave no way to cancel them. */
    if (objection)
        log_warning("%s; they wait until the configuration has that again", objection);
}

int manager_restore(Manager *manager) {
    Restoration self = {
        .recovery = {found_job, found_pool, found_usage,
                     .interrupted_since = wall_now() - INTERRUPTION_NOTICE},
        .manager = manager,
    };
    int r = store_recover(manager->store, &self.recovery);

    manager->scheduler.last_id = self.recovery.last_job;
    manager->last_batch = self.recovery.last_batch;
    manager->interrupted = self.recovery.interrupted;
    if (r == 0 && self.running.size > 0)
        end_running_jobs(manager, (const UnfinishedJob *)self.running.data,
                         self.running.size / sizeof(UnfinishedJob));
    FOR_EACH_ID(batch, &self.recovery.open_batches)
        endings_cut_batch_short(manager, batch);
    lane_unref(&self.lane);
    follow_file(manager);
    idset_free(&self.recovery.open_batches);
    buffer_free(&self.running);
    return r;
}

#include "manager/restore.h"

#include <inttypes.h>

#include "base/clock.h"
#include "exec/capture.h"
#include "exec/strays.h"
#include "manager/endings.h"
#include "manager/pools.h"
#include "store/recovery.h"

/* How long `status` goes on mentioning an interrupted job. */
static const Usec INTERRUPTION_NOTICE = 7 * DAY;

typedef struct Restoration {
    Recovery recovery;
    Manager *manager;
    Pool *pool;     /* of the last job, and most likely of the next */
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
        if (!self->pool || !streq(self->pool->settings.name, job->pool))
            self->pool = scheduler_restore_pool(scheduler, job->pool);
        scheduler_restore_job(scheduler, &(Ticket){self->pool, job->user, job->priority}, job->id);
    }
}

static void found_pool(Recovery *recovery, const PoolChanges *changes) {
    pools_restore(OWNER(recovery, Restoration, recovery)->manager, changes);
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
        Assignment assignment = {.id = job->id, .attempt = job->attempts, .outcome.exit_code = NO_EXIT_CODE};
        capture_salvage(&assignment, site->output_directory);
        outcome_impose(&assignment.outcome,
                       job->kind == BATCH_ATTACHED ? VERDICT_CALLER_CUT_OFF : VERDICT_CRASH);
        if (log_limit_allows(&manager->failure_log))
            log_about(LOG_WARNING, (LogSubject){.job = job->id}, "job %" PRId64 " %s: %s", job->id,
                      job_state_name(assignment.outcome.state), assignment.outcome.reason);
        endings_add(manager, &assignment);
    }
}

int manager_restore(Manager *manager) {
    Restoration self = {
        .recovery = {found_job, found_pool, .interrupted_since = wall_now() - INTERRUPTION_NOTICE},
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
    idset_free(&self.recovery.open_batches);
    buffer_free(&self.running);
    return r;
}

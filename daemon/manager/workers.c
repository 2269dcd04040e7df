#include "manager/workers.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/process.h"
#include "manager/execution.h"

enum {
    ANCESTORS_MAX = 200
};

static LogSubject subject_of(const Worker *worker) {
    return (LogSubject){worker->pool->name, worker->name, worker->leaked_on};
}

static void note_failed_start(Manager *manager, const Worker *worker, int error) {
    manager->start_error = error;
    if (log_limit_allows(&manager->worker_log))
        log_about(LOG_ERR, subject_of(worker), "cannot start: %s; trying again shortly",
                  strerrordesc_np(-error));
}

void workers_start(Manager *manager, Worker *worker) {
    int r = worker_start(&manager->instance->site, &command_task, worker->name, worker->pool->name,
                         &worker->thread);

    if (r == 0) {
        worker->thread->worker = worker;
        return;
    }
    note_failed_start(manager, worker, r);
    scheduler_worker_gone(&manager->scheduler, worker);
}

void workers_stop(Worker *worker) {
    worker_dismiss(worker->thread);
}

void workers_abandon_job(Manager *manager, Attempt *attempt) {
    const Worker *worker = attempt->worker;

    if (!worker->thread->dying && log_limit_allows(&manager->worker_log))
        log_about(LOG_ERR, subject_of(worker),
                  "leaked: it has not come back from job %" PRId64
                  " even after SIGKILL, as on a dead mount or "
                  "device; it is written off and replaced",
                  attempt->job->id);
    if (attempt->execution->assigned)
        worker_kill_job(worker->thread);
    else
        worker_dismiss(worker->thread); /* it has nothing to come back from */
    execution_abandon(attempt->execution);
}

static void note_death(Manager *manager, Worker *worker) {
    worker->thread->dying = true;
    manager->last_death = (Death){.time = manager->scheduler.now};
    memcpy(manager->last_death.worker, worker->name, sizeof worker->name);
    if (log_limit_allows(&manager->worker_log))
        log_about(LOG_ERR, subject_of(worker),
                  "leaked: its thread exited unexpectedly; it is written off and replaced");
    scheduler_worker_dying(&manager->scheduler, worker);
}

void workers_hear(Manager *manager, const Report *report) {
    Worker *worker = report->from->worker;

    switch (report->kind) {
    case REPORT_READY:
        scheduler_worker_ready(&manager->scheduler, worker);
        break;
    case REPORT_OUTPUT:
        manager_notify(manager, 0, report->assignment->id);
        break;
    case REPORT_LINGERING:
        execution_lingers(execution_of(report->assignment));
        break;
    case REPORT_FINISHED:
        execution_finish(execution_of(report->assignment));
        if (worker->phase == WORKER_LEAKED)
            worker_dismiss(worker->thread);
        break;
    case REPORT_DYING:
        note_death(manager, worker);
        break;
    case REPORT_EXITED:
        if (report->error)
            note_failed_start(manager, worker, report->error);
        executions_release(manager, report->from);
        worker_free(report->from);
        scheduler_worker_gone(&manager->scheduler, worker);
        break;
    }
}

/* A runner is a subreaper, so it stays an ancestor of all that its job starts. */
static pid_t runner_above(pid_t process) {
    pid_t daemon = getpid();

    for (int steps = 0; process > 1 && steps < ANCESTORS_MAX; steps++) {
        AUTO_CLOSE int handle = process_open(process);
        pid_t parent = process_parent(handle);
        if (parent == daemon)
            return process;
        process = parent;
    }
    return 0;
}

JobId workers_job_of_process(const Manager *manager, pid_t process) {
    pid_t runner = manager->gather.laps.size > 0 ? runner_above(process) : 0;

    if (!runner)
        return 0;
    LIST_FOR_EACH(Pool, pool, &manager->scheduler.pools, in_scheduler)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool) {
            const Attempt *attempt = LIST_FIRST(&worker->attempts, Attempt, in_worker);
            if (attempt && worker->thread->runner == runner)
                return attempt->job->id;
        }
    return 0;
}

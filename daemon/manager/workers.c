#include "manager/workers.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/process.h"
#include "manager/events.h"
#include "manager/execution.h"
#include "manager/handlers.h"

enum {
    ANCESTORS_MAX = 200
};

static LogSubject subject_of(const Worker *worker) {
    return (LogSubject){worker->pool->name, worker->name, worker->leaked_on};
}

static void note_failed_start(Manager *manager, const Worker *worker, int error) {
    manager->start_error = error;
    if (log_limit_allows(&manager->worker_log, "workers that fail"))
        log_about(LOG_ERR, subject_of(worker), "cannot start: %s; trying again shortly",
                  strerrordesc_np(-error));
}

void workers_start(Manager *manager, Worker *worker) {
    WorkerThread *thread = NULL;
    HandlerSpec spec = worker->kind == KIND_PAYLOAD ? handlers_spec(manager, worker) : (HandlerSpec){0};
    int r = worker_start(&manager->instance->context,
                         worker->kind == KIND_PAYLOAD ? &handler_task : &command_task, spec, worker->name,
                         worker->pool->name, &thread);

    if (r == 0) {
        thread->worker = worker;
        worker_attach(worker, thread);
        return;
    }
    note_failed_start(manager, worker, r);
    scheduler_worker_gone(&manager->scheduler, worker);
}

void workers_stop(Worker *worker) {
    worker_dismiss(worker->thread);
}

/* A job that has not reached its worker yet is stopped by its stop reason alone. */
void workers_signal(const Manager *manager, const Worker *worker, JobId job, int signal) {
    if (!job || job_assignment(scheduler_find_job(&manager->scheduler, job)))
        worker_signal(worker->thread, job, signal, REACH_ALL);
}

void workers_write_off(Manager *manager, const Worker *worker) {
    const Attempt *attempt = worker_first_attempt(worker);
    AUTO_FREE char *what = attempt ? xasprintf("job %" PRId64, attempt->job->id) : xstrdup("its handler");

    events_tell_worker(manager, "worker_leaked", worker, worker->leaked_on);
    if (!worker->thread->dying && log_limit_allows(&manager->worker_log, "workers that fail"))
        log_about(LOG_ERR, subject_of(worker),
                  "leaked: it has not come back from %s even after SIGKILL, as on a dead mount or "
                  "device; it is written off and replaced",
                  what);
    if (worker->kind == KIND_PAYLOAD || (attempt && attempt->execution->assigned))
        worker_kill_job(worker->thread);
    else
        worker_dismiss(worker->thread); /* it has nothing to come back from */
}

static void note_death(Manager *manager, Worker *worker) {
    worker->thread->dying = true;
    manager->last_death = (Death){.time = manager->scheduler.now};
    memcpy(manager->last_death.worker, worker->name, sizeof worker->name);
    if (log_limit_allows(&manager->worker_log, "workers that fail"))
        log_about(LOG_ERR, subject_of(worker),
                  "leaked: its thread exited unexpectedly; it is written off and replaced");
    scheduler_worker_dying(&manager->scheduler, worker);
}

static void finish_jobs(Manager *manager, Worker *worker, Report *report) {
    Usec each = report->took > 0 ? MAX(report->took / (int64_t)report->finished.size, 1) : 0;

    if (report->took > 0)
        pace_note(&worker->pool->pace, (int64_t)report->finished.size, report->took);
    for (Assignment *assignment; (assignment = LIST_POP(&report->finished, Assignment, node));) {
        execution_of(assignment)->took = each;
        execution_finish(execution_of(assignment));
        manager_act(manager);
    }
    if (worker->phase == WORKER_LEAKED)
        worker_dismiss(worker->thread);
}

static void note_exit(Manager *manager, Worker *worker, int error) {
    if (error)
        note_failed_start(manager, worker, error);
    for (Attempt *attempt; (attempt = worker_first_attempt(worker)) && attempt->execution;
         manager_act(manager))
        execution_finish(attempt->execution);
    handlers_note_end(manager, worker, &worker->thread->last_outcome);
    events_tell_worker(manager, error || worker->broken ? "worker_failed" : "worker_ended", worker, 0);
    executions_release(manager, worker->thread);
    worker_free(worker->thread);
    scheduler_worker_gone(&manager->scheduler, worker);
}

void workers_hear(Manager *manager, Report *report) {
    Worker *worker = report->from->worker;

    switch (report->kind) {
    case REPORT_READY:
        events_tell_worker(manager, "worker_started", worker, 0);
        scheduler_worker_ready(&manager->scheduler, worker);
        break;
    case REPORT_OUTPUT:
        observers_tell(manager, 0, (IdRange){report->assignment->id, report->assignment->id});
        break;
    case REPORT_LINGERING:
        execution_lingers(execution_of(report->assignment));
        break;
    case REPORT_FINISHED:
        finish_jobs(manager, worker, report);
        break;
    case REPORT_BROKEN:
        scheduler_worker_broke(&manager->scheduler, worker);
        break;
    case REPORT_DYING:
        note_death(manager, worker);
        break;
    case REPORT_EXITED:
        note_exit(manager, worker, report->error);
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
    pid_t runner = manager->jobs_assigned > 0 ? runner_above(process) : 0;

    if (!runner)
        return 0;
    LIST_FOR_EACH(Pool, pool, &manager->scheduler.pools, in_scheduler)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool) {
            const Attempt *attempt = worker_first_attempt(worker);
            if (attempt && attempt->execution && worker->thread->runner == runner)
                return attempt->job->id;
        }
    return 0;
}

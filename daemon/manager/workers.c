#include "manager/workers.h"

#include "manager/execution.h"

static void note_failed_start(Manager *manager, const Worker *worker, int error) {
    manager->start_error = error;
    if (log_limit_allows(&manager->worker_log))
        log_about(LOG_ERR, (LogSubject){.pool = worker->pool->settings.name, .worker = worker->name},
                  "cannot start: %s; trying again shortly", strerrordesc_np(-error));
}

void workers_start(Manager *manager, Worker *worker) {
    int r = worker_start(&manager->instance->site, &command_task, worker->name, worker->pool->settings.name,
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
        scheduler_attempt_lingers(&manager->scheduler, execution_of(report->assignment)->attempt);
        break;
    case REPORT_FINISHED:
        execution_finish(execution_of(report->assignment));
        break;
    case REPORT_EXITED:
        if (report->error)
            note_failed_start(manager, worker, report->error);
        worker_free(report->from);
        scheduler_worker_gone(&manager->scheduler, worker);
        break;
    }
}

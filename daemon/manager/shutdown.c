#include "manager/shutdown.h"

#include <systemd/sd-daemon.h>

#include "manager/execution.h"
#include "manager/manager.h"
#include "store/crashes.h"

static const Usec QUIET_ENOUGH = 250 * MSEC, ANSWERING_MAX = 5 * SECOND;

void shutdown_begin(Manager *manager) {
    Scheduler *scheduler = &manager->scheduler;

    if (scheduler->stopping)
        log_info("stopping the running jobs now");
    else if (scheduler->stop_timeout == NEVER)
        log_info("stopping: no more jobs start, and running ones may finish");
    else
        log_info("stopping: no more jobs start, and running ones have %s to finish",
                 format_duration(scheduler->stop_timeout).text);
    sd_notify(false, "STOPPING=1");
    scheduler_stop(scheduler);
}

/* A job whose start cannot be stored keeps its worker, but is still queued on disk. */
static bool has_drained(const Manager *manager) {
    const Scheduler *scheduler = &manager->scheduler;

    return scheduler->stopping && (scheduler->worker_count == scheduler->workers_leaked ||
                                   (store_is_failing(manager->store) && manager->jobs_assigned == 0));
}

static bool has_answered(Manager *manager, Usec *due) {
    Shutdown *shutdown = &manager->shutdown;
    Usec now = manager->scheduler.now;

    if (!store_is_idle(manager->store))
        shutdown->last_answer = now;
    else if (manager->server.connections.size == 0)
        return true;
    Usec end = MIN(shutdown->last_answer + QUIET_ENOUGH, shutdown->answer_until);
    *due = MIN(*due, end);
    return now >= end;
}

bool shutdown_advance(Manager *manager, Usec *due) {
    Shutdown *shutdown = &manager->shutdown;
    Usec now = manager->scheduler.now;

    if (shutdown->phase == PHASE_SERVING && has_drained(manager)) {
        *shutdown = (Shutdown){.answer_until = now + ANSWERING_MAX, .last_answer = now};
        scheduler_close(&manager->scheduler);
        attachments_cancel_all(manager, STOP_CALLER_CUT_OFF);
    } else if (shutdown->phase == PHASE_ANSWERING && has_answered(manager, due)) {
        instance_mark_stopped(manager->instance, true);
        server_stop_listening(&manager->server);
        store_note_daemon_stopped(manager->store);
        manager->pins.daemon_is_exiting = true;
        server_hang_up(&manager->server);
    } else if (shutdown->phase != PHASE_HANGING_UP ||
               !(store_is_idle(manager->store) || store_is_failing(manager->store))) {
        return false;
    }
    shutdown->phase++;
    return true;
}

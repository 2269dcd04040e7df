/* Waits for running jobs, gives clients a moment to fetch their outcomes, and then hangs up. */
#include "manager/shutdown.h"

#include <signal.h>
#include <systemd/sd-daemon.h>

#include "manager/commands.h"
#include "store/crashes.h"

static const Usec QUIET_ENOUGH = 250 * MSEC, ANSWERING_MAX = 5 * SECOND;

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *data) {
    Scheduler *scheduler = data;

    (void)source, (void)signal;
    if (scheduler->stopping)
        log_info("stopping the running jobs now");
    else if (scheduler->stop_timeout == NEVER)
        log_info("stopping: no more jobs start, and running ones may finish");
    else
        log_info("stopping: no more jobs start, and running ones have %s to finish",
                 format_duration(scheduler->stop_timeout).text);
    sd_notify(false, "STOPPING=1");
    scheduler_stop(scheduler);
    return 0;
}

int shutdown_init(Shutdown *shutdown, sd_event *event) {
    int r = timer_init(&shutdown->timer, event, NULL);

    if (r >= 0)
        r = sd_event_add_signal(event, NULL, SIGTERM, on_signal, shutdown->scheduler);
    return r < 0 ? r : sd_event_add_signal(event, NULL, SIGINT, on_signal, shutdown->scheduler);
}

/* A job whose start cannot be stored keeps its worker, but is still queued on disk. */
static bool has_drained(const Shutdown *shutdown) {
    const Scheduler *scheduler = shutdown->scheduler;

    return scheduler->stopping &&
           (scheduler->worker_count == scheduler->workers_leaked ||
            (store_is_failing(shutdown->store) && shutdown->executor->jobs_assigned == 0));
}

static bool has_answered(Shutdown *shutdown) {
    Usec now = shutdown->scheduler->now;

    if (!store_is_idle(shutdown->store))
        shutdown->last_answer = now;
    else if (shutdown->server->connections.size == 0)
        return true;
    Usec end = MIN(shutdown->last_answer + QUIET_ENOUGH, shutdown->answer_until);
    timer_set(&shutdown->timer, end);
    return now >= end;
}

bool shutdown_advance(Shutdown *shutdown) {
    Usec now = shutdown->scheduler->now;

    if (shutdown->phase == PHASE_SERVING && has_drained(shutdown)) {
        shutdown->answer_until = now + ANSWERING_MAX;
        shutdown->last_answer = now;
        scheduler_close(shutdown->scheduler);
        attachments_cancel_all(shutdown->executor, STOP_CALLER_CUT_OFF);
    } else if (shutdown->phase == PHASE_ANSWERING && has_answered(shutdown)) {
        instance_mark_stopped(shutdown->instance, true);
        server_stop_listening(shutdown->server);
        store_note_daemon_stopped(shutdown->store);
        shutdown->pins->daemon_is_exiting = true;
        server_hang_up(shutdown->server);
    } else if (shutdown->phase != PHASE_HANGING_UP ||
               !(store_is_idle(shutdown->store) || store_is_failing(shutdown->store))) {
        return false;
    }
    shutdown->phase++;
    return true;
}

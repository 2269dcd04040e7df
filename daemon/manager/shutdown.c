/* Waits for running jobs, gives clients a moment to fetch their outcomes, and then hangs up. */
#include "manager/shutdown.h"

#include <signal.h>
#include <systemd/sd-daemon.h>

#include "manager/commands.h"
#include "store/crashes.h"

constexpr Usec QUIET_ENOUGH = 250 * MSEC;
constexpr Usec ANSWERING_MAX = 5 * SECOND;

/* A worker does not say when it has passed a command to its runner. */
constexpr Usec LAUNCH_POLL_INTERVAL = 2 * MSEC;

static void stop(Shutdown *shutdown) {
    Scheduler *scheduler = shutdown->scheduler;

    if (scheduler->stopping && !scheduler->leaves_commands)
        log_info("stopping the running jobs now");
    else if (scheduler->stop_timeout == NEVER)
        log_info("stopping: no more jobs start, and running ones may finish");
    else
        log_info("stopping: no more jobs start, and running ones have %s to finish",
                 format_duration(scheduler->stop_timeout).text);
    sd_notify(false, "STOPPING=1");
    if (scheduler->leaves_commands)
        shutdown->phase = PHASE_SERVING;
    scheduler_stop(scheduler);
}

void shutdown_restart(Shutdown *shutdown) {
    if (shutdown->scheduler->stopping)
        return;
    if (shutdown->instance->cannot_leave_jobs) {
        stop(shutdown);
        return;
    }
    log_info("restarting: running commands are left to the next daemon, and handlers finish their jobs");
    sd_notify(false, "STOPPING=1");
    scheduler_stop_for_restart(shutdown->scheduler);
}

static int on_signal(sd_event_source *, const struct signalfd_siginfo *signal, void *data) {
    if (signal->ssi_signo == SIGUSR2)
        shutdown_restart(data);
    else
        stop(data);
    return 0;
}

int shutdown_init(Shutdown *shutdown, sd_event *event) {
    static const int signals[] = {SIGTERM, SIGINT, SIGUSR2};
    int r = timer_init(&shutdown->timer, event, nullptr);

    for (size_t i = 0; r >= 0 && i < COUNT_OF(signals); i++)
        r = sd_event_add_signal(event, nullptr, signals[i], on_signal, shutdown);
    return r;
}

/* A job whose start cannot be stored keeps its worker, but is still queued on disk. */
static bool has_drained(const Shutdown *shutdown) {
    return scheduler_has_drained(shutdown->scheduler) ||
           (shutdown->scheduler->stopping && store_is_failing(shutdown->store) &&
            shutdown->executor->jobs_assigned == 0);
}

/* Clients come back after a restart, so only what is under way is waited for. */
static bool may_restart(Shutdown *shutdown) {
    Usec now = shutdown->scheduler->now;

    timer_set(&shutdown->timer, now + LAUNCH_POLL_INTERVAL);
    return now >= shutdown->answer_until ||
           (store_is_idle(shutdown->store) && commands_are_with_runners(shutdown->scheduler));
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
    bool restarts = shutdown->scheduler->leaves_commands;

    if (shutdown->phase == PHASE_SERVING && has_drained(shutdown)) {
        shutdown->answer_until = now + ANSWERING_MAX;
        shutdown->last_answer = now;
        scheduler_close(shutdown->scheduler);
        shutdown->pins->daemon_is_exiting = restarts;
        if (!restarts)
            attachments_cancel_all(shutdown->executor->attachments, STOP_CALLER_CUT_OFF);
    } else if (shutdown->phase == PHASE_ANSWERING &&
               (restarts ? may_restart(shutdown) : has_answered(shutdown))) {
        instance_mark_stopped(shutdown->instance, !restarts);
        if (restarts)
            server_keep_socket_file(
                shutdown->server); /* a socket that refuses connections tells jobs to wait for the daemon */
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

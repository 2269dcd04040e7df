#include "manager/manager.h"

#include <malloc.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sysexits.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/version.h"
#include "manager/delivery.h"
#include "manager/endings.h"
#include "manager/execution.h"
#include "manager/failed_start.h"
#include "manager/handlers.h"
#include "manager/open_inputs.h"
#include "manager/restore.h"
#include "manager/workers.h"

static const unsigned TRIM_AFTER_EVENTS = 100;
static const Usec TRIM_DELAY = 2 * SECOND;

static void record_stop(Manager *manager, JobId job, StopReason stop_reason) {
    IdSet jobs = {0};

    idset_add(&jobs, job);
    endings_record_stop(manager, jobs, stop_reason);
}

/* It shares the failure's commit, so that a crash cannot undo the halt. */
static void record_halt(Manager *manager, LiveBatch *batch) {
    endings_record_stop(manager, idset_copy(&batch->jobs), STOP_HALTED);
    open_inputs_cancel(manager, batch->id);
    live_batch_unref(&manager->scheduler, &batch);
}

static void carry_out(Manager *manager, const Action *action) {
    switch (action->kind) {
    case ACTION_START_WORKER:
        workers_start(manager, action->worker);
        break;
    case ACTION_STOP_WORKER:
        workers_stop(action->worker);
        break;
    case ACTION_START_JOB:
        execution_start(manager, action->attempt);
        break;
    case ACTION_CHECK_JOB:
        scheduler_attempt_was_active(&manager->scheduler, action->attempt,
                                     action->attempt->execution->assignment.active_at);
        break;
    case ACTION_ABANDON_JOB:
        execution_abandon(action->attempt->execution);
        break;
    case ACTION_RECORD_STOP:
        record_stop(manager, action->job, action->stop_reason);
        break;
    case ACTION_HALT_BATCH:
        record_halt(manager, action->batch);
        break;
    case ACTION_SIGNAL_WORKER:
        workers_signal(manager, action->worker, action->job, action->signal);
        break;
    case ACTION_WRITE_OFF_WORKER:
        workers_write_off(manager, action->worker);
        break;
    case ACTION_END_JOB:
        endings_add_unstarted(manager, (Subject){action->job, .pool = action->pool}, action->stop_reason,
                              action->cause);
        break;
    case ACTION_END_WAIT:
        action->wait->over(action->wait);
        break;
    case ACTION_ADMIT:
        action->admission->admit(action->admission);
        break;
    }
}

bool manager_act(Manager *manager) {
    bool acted = false;

    for (Action action; scheduler_next_action(&manager->scheduler, &action); acted = true)
        carry_out(manager, &action);
    return acted;
}

static int on_reports(sd_event_source *source, int fd, uint32_t events, void *data) {
    Manager *manager = data;
    List reports = mailbox_take(&manager->reports);

    (void)source, (void)fd, (void)events;
    for (Report *report; (report = LIST_POP(&reports, Report, node)); free(report)) {
        workers_hear(manager, report);
        manager_act(manager);
    }
    return 0;
}

static int on_completions(sd_event_source *source, int fd, uint32_t events, void *data) {
    Manager *manager = data;
    List requests = mailbox_take(&manager->completions);

    (void)source, (void)fd, (void)events;
    for (StoreRequest *request; (request = LIST_POP(&requests, StoreRequest, node));) {
        UsageArray usage_changes = TAKE(request->usage_changes);
        store_complete(manager->store, request);
        ARRAY_FOR_EACH(change, &usage_changes)
            users_add_usage(&manager->users, *change);
        ARRAY_FREE(&usage_changes);
        manager_act(manager);
    }
    return 0;
}

static int on_timer(sd_event_source *source, uint64_t now, void *data) {
    Manager *manager = data;

    (void)source, (void)now;
    manager->timer_due = NEVER;
    return 0;
}

static int on_stop_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *data) {
    (void)source, (void)signal;
    shutdown_begin(data);
    return 0;
}

static int on_reload_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *data) {
    (void)source, (void)signal;
    reload_begin(data, NULL);
    return 0;
}

static int on_config_read(sd_event_source *source, int fd, uint32_t events, void *data) {
    (void)source, (void)fd, (void)events;
    reload_finish(data);
    return 0;
}

static int watch_mailbox(Manager *manager, Mailbox *mailbox, sd_event_io_handler_t handler) {
    int r = mailbox_init(mailbox);

    return r < 0 ? r : sd_event_add_io(manager->event, NULL, mailbox->fd, EPOLLIN, handler, manager);
}

static int add_sources(Manager *manager) {
    int r = sd_event_new(&manager->event);

    if (r >= 0)
        r = watch_mailbox(manager, &manager->reports, on_reports);
    if (r >= 0)
        r = watch_mailbox(manager, &manager->completions, on_completions);
    if (r >= 0)
        r = watch_mailbox(manager, &manager->reloader.finished, on_config_read);
    if (r >= 0)
        r = sd_event_add_signal(manager->event, NULL, SIGHUP, on_reload_signal, manager);
    if (r >= 0)
        r = sd_event_add_time(manager->event, &manager->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_timer,
                              manager);
    if (r >= 0)
        r = sd_event_add_signal(manager->event, NULL, SIGTERM, on_stop_signal, manager);
    if (r >= 0)
        r = sd_event_add_signal(manager->event, NULL, SIGINT, on_stop_signal, manager);
    return r < 0 ? log_failure(r, "cannot set up the event loop: %s", strerrordesc_np(-r)) : 0;
}

static void set_timer(Manager *manager, Usec due) {
    if (due == manager->timer_due)
        return;
    manager->timer_due = due;
    sd_event_source_set_time(manager->timer, (uint64_t)due);
    sd_event_source_set_enabled(manager->timer, due == NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

/* Gives back the memory that a burst of work has left free. Returns when to call again. */
static Usec trim_memory(Manager *manager) {
    if (++manager->events_since_trim == TRIM_AFTER_EVENTS)
        manager->trim_at = manager->scheduler.now + TRIM_DELAY;
    if (manager->scheduler.now >= manager->trim_at) {
        malloc_trim(0);
        manager->events_since_trim = 0;
        manager->trim_at = NEVER;
    }
    return manager->trim_at;
}

/* Follows an event through to its last consequence. */
static void settle(Manager *manager) {
    Usec due = NEVER;

    scheduler_set_disk_full(&manager->scheduler, store_disk_is_full(manager->store));
    for (bool busy = true; busy;) {
        due = scheduler_tick(&manager->scheduler);
        busy = manager_act(manager) || deliver_payloads(manager);
        if (!busy) {
            Usec orphans_due = open_inputs_expire(manager), retention_due = retention_advance(manager);
            due = MIN(due, MIN(orphans_due, retention_due));
            Usec held_until = group_commit_delay(&manager->group_commit, manager->scheduler.now);
            store_flush(manager->store, held_until != NEVER);
            due = MIN(due, held_until);
        }
        busy = busy || server_settle(&manager->server, &due) || shutdown_advance(manager, &due);
        manager_act(manager);
    }
    Usec trim_at = trim_memory(manager), notify_at = notify_load(manager), watch_at = load_watch(manager);
    set_timer(manager, MIN(MIN(due, watch_at), MIN(trim_at, notify_at)));
}

static int serve(Manager *manager) {
    for (settle(manager); manager->shutdown.phase != PHASE_DONE; settle(manager)) {
        int r = sd_event_prepare(manager->event);
        if (r == 0)
            r = sd_event_wait(manager->event, UINT64_MAX);
        scheduler_set_time(&manager->scheduler, monotonic_now());
        if (r > 0)
            r = sd_event_dispatch(manager->event);
        if (r < 0)
            return log_failure(r, "the event loop failed: %s", strerrordesc_np(-r));
    }
    return 0;
}

static int start(Manager *manager) {
    Instance *instance = manager->instance;
    AUTO_FREE char *database = xasprintf("%s/wpd.db", instance->paths.store);

    int r = log_start();
    if (r >= 0)
        r = add_sources(manager);
    manager->server.event = manager->event;
    if (r >= 0)
        r = store_open(database, instance->context.output_directory, &manager->completions, &manager->store);
    manager->pins = (Pins){manager->event, manager->store};
    if (r >= 0)
        r = server_listen(&manager->server, instance->paths.socket, instance->listener);
    if (r >= 0)
        r = manager_restore(manager);
    if (r >= 0)
        r = store_start(manager->store);
    if (r < 0)
        return r;
    instance_mark_stopped(instance, false);
    manager->up_since = monotonic_now();
    scheduler_set_time(&manager->scheduler, manager->up_since);
    retention_review(manager, MINUTE); /* for clients without a stored pin to come back */
    log_info("wpd " WPD_VERSION " is listening on %s, with %zu job%s queued", instance->paths.socket,
             manager->scheduler.jobs.size, plural((int64_t)manager->scheduler.jobs.size));
    manager->notifier.enabled = sd_notify(false, "READY=1") > 0;
    sd_event_set_watchdog(manager->event, true);
    return 0;
}

static int64_t job_of_caller(const Call *call) {
    return workers_job_of_process(call->manager, call->peer.pid);
}

int manager_run(Instance *instance, Config *config, void (*dispatch)(Call *call)) {
    Manager manager = {
        .instance = instance, .config = config, .started = wall_now(), .timer_due = NEVER, .trim_at = NEVER};

    manager.server = (Server){.manager = &manager,
                              .dispatch = dispatch,
                              .job_of = job_of_caller,
                              .connections_max = MIN(instance->file_limit / 2, 16384)};
    instance->context.reports = &manager.reports;
    manager.users = (Users){instance, config};
    scheduler_init(&manager.scheduler, (unsigned)manager.started);
    scheduler_set_time(&manager.scheduler, monotonic_now());
    scheduler_configure(&manager.scheduler, &config->settings);

    handlers_follow_file(&manager, NULL);

    int r = start(&manager);
    if (r >= 0)
        r = serve(&manager);
    else
        failed_start_report_error(instance);
    server_stop_listening(&manager.server);
    if (manager.store && !store_close(manager.store))
        r = log_failure(-1, "some outcomes could not be stored; those jobs will count as interrupted");
    if (r >= 0)
        log_info("stopped, with %zu job%s queued", manager.scheduler.jobs.size,
                 plural((int64_t)manager.scheduler.jobs.size));
    log_flush();

    /* A thread that is stuck may yet wake, and would find its memory gone. */
    if (r < 0 || manager.scheduler.worker_count > 0 || manager.reloader.reading)
        _exit(r < 0 ? EX_IOERR : EXIT_SUCCESS);
    handlers_free(&manager);
    users_clear(&manager.users);
    pins_free(&manager.pins);
    scheduler_free(&manager.scheduler);
    free(manager.reloader.last_mistake);
    free(manager.notifier.told);
    idset_free(&manager.interrupted);
    idset_free(&manager.orphaned_batches);
    sd_event_source_unref(manager.timer);
    sd_event_unref(manager.event);
    return EXIT_SUCCESS;
}

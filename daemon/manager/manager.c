/* Sets the parts up, passes events to them, and carries out the scheduler's actions. */
#include "manager/manager.h"

#include <sysexits.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/version.h"
#include "manager/commands.h"
#include "manager/copy.h"
#include "manager/dependencies.h"
#include "manager/failed_start.h"
#include "manager/handlers.h"
#include "manager/restore.h"
#include "manager/wall_clock.h"

static void record_stop(Manager *manager, JobId job, StopReason stop_reason) {
    IdSet jobs = {};

    idset_add(&jobs, job);
    outcomes_record_stop(&manager->outcomes, jobs, stop_reason);
}

/* These writes share the commit of the failure, so that a crash cannot undo the halt. */
static void record_halt(Manager *manager, LiveBatch *batch) {
    outcomes_record_stop(&manager->outcomes, idset_copy(&batch->jobs), STOP_HALTED);
    open_inputs_cancel(&manager->open_inputs, batch->id);
    live_batch_unref(&manager->scheduler, &batch);
}

static void carry_out(Manager *manager, const Action *action) {
    switch (action->kind) {
    case ACTION_START_WORKER:
        workers_start(&manager->workers, action->worker);
        break;
    case ACTION_STOP_WORKER:
        workers_dismiss(&manager->workers, action->worker);
        break;
    case ACTION_START_JOB:
        workers_start_job(&manager->workers, action->attempt);
        break;
    case ACTION_CHECK_JOB:
        scheduler_attempt_was_active(&manager->scheduler, action->attempt,
                                     action->attempt->execution->assignment.active_at);
        break;
    case ACTION_UPDATE_JOB:
        command_update(scheduler_find_job(&manager->scheduler, action->job));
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
        workers_signal(&manager->workers, action);
        break;
    case ACTION_WRITE_OFF_WORKER:
        workers_write_off(&manager->workers, action->worker);
        break;
    case ACTION_END_JOB:
        outcomes_add_unstarted(&manager->outcomes, (EndedJob){action->job, .pool = action->pool},
                               action->stop_reason, action->cause);
        break;
    case ACTION_CHECK_LABEL:
        dependencies_check_label(&manager->scheduler, manager->store, action->label_edge);
        break;
    case ACTION_END_WAIT:
        action->wait->over(action->wait);
        break;
    case ACTION_RENEW_WAIT:
        action->wait->renew(action->wait);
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

static int on_reports(sd_event_source *, int, uint32_t, void *data) {
    Manager *manager = data;
    List reports = mailbox_take(&manager->reports);

    for (Report *report; (report = LIST_POP(&reports, Report, node)); free(report)) {
        workers_hear(&manager->workers, report);
        manager_act(manager);
        if (report->kind == REPORT_EXITED) {
            workers_release(&manager->workers, report);
            manager_act(manager);
        }
    }
    return 0;
}

static int on_completions(sd_event_source *, int, uint32_t, void *data) {
    Manager *manager = data;
    List requests = mailbox_take(&manager->completions);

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

static int watch_mailbox(Manager *manager, Mailbox *mailbox, sd_event_io_handler_t handler) {
    int r = mailbox_init(mailbox);

    return r < 0 ? r : sd_event_add_io(manager->event, nullptr, mailbox->fd, EPOLLIN, handler, manager);
}

static int open_loop(Manager *manager) {
    int r = sd_event_new(&manager->event);

    if (r >= 0)
        r = watch_mailbox(manager, &manager->reports, on_reports);
    if (r >= 0)
        r = watch_mailbox(manager, &manager->completions, on_completions);
    manager->server.event = manager->event;
    return r < 0 ? log_failure(r, "cannot set up the event loop: %s", strerrordesc_np(-r)) : 0;
}

/* Hands each part the others that it works with. */
static void connect_parts(Manager *m) {
    m->users = (Users){m->instance, m->config};
    m->pins = (Pins){m->event, m->store};
    m->cleaner_context =
        (CleanerContext){m->store, &m->pins, &m->outcomes.interrupted, &m->outcomes.failures};
    m->outcomes = (Outcomes){m->store, &m->scheduler, &m->observers, &m->events, &m->retention};
    m->executor = (Executor){&m->scheduler, m->store, &m->outcomes, &m->events, &m->users, &m->attachments};
    m->workers = (Workers){&m->scheduler, &m->executor, &m->events, &m->observers, &m->instance->context};
    m->submissions = (Submissions){m->instance, m->config, &m->scheduler, m->store, &m->users, &m->events};
    m->hooks = (Hooks){&m->submissions};
    m->early_starts = (EarlyStarts){&m->executor};
    m->reloader = (Reloader){m->instance, m->config, &m->scheduler, m->store, &m->retention, &m->events};
    m->shutdown = (Shutdown){m->instance, &m->scheduler, m->store, &m->server, &m->executor, &m->pins};
    m->load_sampler = (LoadSampler){m->instance, &m->scheduler, &m->events};
    m->notifier = (Notifier){&m->scheduler, m->store};
}

static int add_sources(Manager *manager) {
    Timer *wake_only[] = {&manager->timer, &manager->executor.group_commit.timer, &manager->notifier.timer,
                          &manager->load_sampler.timer};
    sd_event *event = manager->event;
    int r = reloader_init(&manager->reloader, event);

    for (size_t i = 0; r >= 0 && i < COUNT_OF(wake_only); i++)
        r = timer_init(wake_only[i], event, nullptr);
    if (r >= 0)
        r = shutdown_init(&manager->shutdown, event);
    if (r >= 0)
        r = retention_init(&manager->retention, event, &manager->scheduler, &manager->cleaner_context);
    if (r >= 0)
        r = open_inputs_init(&manager->open_inputs, event, &manager->scheduler, manager->store,
                             &manager->observers);
    if (r >= 0)
        r = attachments_init(&manager->attachments, event, &manager->scheduler);
    if (r >= 0)
        r = trimmer_init(&manager->trimmer, event);
    if (r >= 0)
        r = wall_clock_watch(event, &manager->scheduler);
    if (r >= 0)
        r = notes_init(&manager->executor.notes, event, &manager->outcomes, &manager->users);
    return r < 0 ? log_failure(r, "cannot set up the event loop: %s", strerrordesc_np(-r)) : 0;
}

static void free_parts(Manager *manager) {
    Timer *timers[] = {&manager->timer,
                       &manager->executor.group_commit.timer,
                       &manager->executor.notes.timer,
                       &manager->load_sampler.timer,
                       &manager->shutdown.timer,
                       &manager->retention.timer,
                       &manager->trimmer.timer};

    for (size_t i = 0; i < COUNT_OF(timers); i++)
        timer_clear(timers[i]);
    handlers_free(&manager->scheduler);
    users_clear(&manager->users);
    pins_free(&manager->pins);
    notifier_clear(&manager->notifier);
    open_inputs_clear(&manager->open_inputs);
    attachments_clear(&manager->attachments);
    scheduler_free(&manager->scheduler);
    free(manager->reloader.last_mistake);
    idset_free(&manager->outcomes.interrupted);
    failures_clear(&manager->outcomes.failures);
    sd_event_unref(manager->event);
}

/* Follows an event through to its last consequence. */
static void settle(Manager *manager) {
    Scheduler *scheduler = &manager->scheduler;
    Usec due = NEVER;

    scheduler_set_disk_full(scheduler, store_disk_is_full(manager->store));
    hooks_look(&manager->hooks);
    for (bool busy = true; busy;) {
        due = scheduler_tick(scheduler);
        busy = manager_act(manager) || deliver_payloads(&manager->executor);
        if (!busy) {
            handlers_answer_restarts(scheduler);
            store_flush(manager->store, group_commit_holds(&manager->executor.group_commit, scheduler->now));
        }
        busy = busy || server_settle(&manager->server, &due) || shutdown_advance(&manager->shutdown);
        manager_act(manager);
    }
    timer_set(&manager->timer, due);
    trimmer_note_event(&manager->trimmer, scheduler->now);
    notifier_update(&manager->notifier, manager->reloader.last_mistake);
    load_sampler_update(&manager->load_sampler);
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
        r = open_loop(manager);
    if (r >= 0)
        r = store_open(database, instance->context.output_directory, &manager->completions, &manager->store);
    connect_parts(manager);
    if (r >= 0)
        r = add_sources(manager);
    if (r >= 0)
        r = server_listen(&manager->server, instance->paths.socket, instance->listener);
    if (r >= 0)
        r = manager_restore(manager);
    if (r >= 0)
        r = store_start(manager->store);
    if (r < 0)
        return r;
    copy_pause_pools(&manager->scheduler, manager->store);
    instance_mark_stopped(instance, false);
    scheduler_set_time(&manager->scheduler, monotonic_now());
    open_inputs_await_orphans(&manager->open_inputs, manager->scheduler.now);
    retention_review(&manager->retention, MINUTE); /* so that clients without a stored pin can come back */
    log_info("wpd " WPD_VERSION " is listening on %s, with %zu unfinished job%s", instance->paths.socket,
             manager->scheduler.jobs.size, plural((int64_t)manager->scheduler.jobs.size));
    manager->notifier.enabled = sd_notify(false, "READY=1") > 0;
    sd_event_set_watchdog(manager->event, true);
    return 0;
}

static int64_t job_of_caller(const Call *call) {
    return workers_job_of_process(&call->manager->workers, call->peer.pid);
}

int manager_run(Instance *instance, Config *config, void (*dispatch)(Call *call)) {
    Manager manager = {.instance = instance, .config = config, .started = wall_now()};

    manager.server = (Server){.manager = &manager,
                              .dispatch = dispatch,
                              .job_of = job_of_caller,
                              .connections_max = MIN(instance->file_limit / 2, 16384)};
    instance->context.reports = &manager.reports;
    scheduler_init(&manager.scheduler, (unsigned)manager.started);
    scheduler_set_time(&manager.scheduler, monotonic_now());
    scheduler_configure(&manager.scheduler, &config->settings);
    handlers_follow_file(&manager.scheduler, nullptr, &config->settings);

    int r = start(&manager);
    if (r >= 0)
        r = serve(&manager);
    else
        failed_start_report_error(instance);
    server_stop_listening(&manager.server);
    if (manager.store && !store_close(manager.store))
        r = log_failure(-1,
                        "some outcomes could not be stored; those of commands are kept for the next start");
    if (r >= 0)
        log_info("stopped, with %zu unfinished job%s", manager.scheduler.jobs.size,
                 plural((int64_t)manager.scheduler.jobs.size));
    log_flush();
    if (r >= 0 && instance->runs_again && manager.scheduler.leaves_commands) /* SIGTERM calls a restart off */
        instance_run_again(instance);

    /* A thread that is stuck may yet wake, and would find its memory gone. */
    if (r < 0 || manager.scheduler.worker_count > 0 || manager.reloader.reading)
        _exit(instance_exit_code(instance, r < 0 ? EX_IOERR : EXIT_SUCCESS));
    free_parts(&manager);
    return EXIT_SUCCESS;
}

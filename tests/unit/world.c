/* Drives a scheduler on simulated time for the unit tests, and records its actions. */
#include "world.h"

#include "config/config.h"
#include "testing.h"

static Settings settings_of(const char *config) {
    AUTO_BUFFER Buffer text = {};
    Settings settings = {};
    CLEANUP(account_free) Account me = {};

    account_find(nullptr, &me);
    for (const char *mark; (mark = strstr(config, "\"ME\"")); config = mark + strlen("\"ME\""))
        buffer_printf(&text, "%.*s\"%s\"", (int)(mark - config), config, me.name);
    buffer_add_text(&text, config);
    assert_null(config_parse("wpd.conf", &text, &(Host){}, &settings));
    return settings;
}

void world_forget_starts(World *world) {
    for (size_t i = 0; i < COUNT_OF(world->start_logs); i++)
        ARRAY_FREE(&world->start_logs[i].times);
}

static StartLog *start_log_of(World *world, const Pool *pool) {
    return &world->start_logs[pool->name[0] - 'a'];
}

bool world_reload(World *world, const char *config) {
    Settings settings = settings_of(config);
    AUTO_FREE char *objection = scheduler_reconfigure(&world->scheduler, &world->settings, &settings);

    settings_free(objection ? &settings : &world->settings);
    if (!objection)
        world->settings = settings;
    return !objection;
}

void world_configure_anew(World *world, const char *config) {
    world->settings = settings_of(config);
    scheduler_init(&world->scheduler, 1);
    scheduler_configure(&world->scheduler, &world->settings);
}

void world_init(World *world, const char *config) {
    *world = (World){};
    world_configure_anew(world, config);
    world_settle(world);
}

void world_free(World *world) {
    Scheduler *scheduler = &world->scheduler;

    scheduler_stop(scheduler);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool) {
            LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker)
                world_end_attempt(world, attempt);
            if (worker->phase == WORKER_LEAKED)
                scheduler_worker_gone(scheduler, worker);
        }
    world_settle(world);
    assert_int_equal(scheduler->worker_count, 0);
    ARRAY_FOR_EACH(edge, &world->unanswered)
        scheduler_label_checked(scheduler, *edge, (LabelState){});
    ARRAY_FREE(&world->unanswered);
    ARRAY_FOR_EACH(map, &world->maps)
        idset_free(&map->jobs);
    ARRAY_FREE(&world->maps);
    ARRAY_FREE(&world->map_dependencies);
    scheduler_free(scheduler);
    settings_free(&world->settings);
    world_forget_starts(world);
    idset_free(&world->started);
    idset_free(&world->barred);
    idset_free(&world->paused);
    idset_free(&world->retried);
    idset_free(&world->unsuccessful);
    ARRAY_FREE(&world->dependencies);
    idset_free(&world->ended_unstarted);
}

static void note_end(World *world, JobId job, JobState state) {
    if (state != JOB_SUCCEEDED)
        idset_add(&world->unsuccessful, job);
}

AttemptEnd world_report(World *world, Attempt *attempt, AttemptReport report) {
    JobId job = attempt->job->id;
    bool may_be_retried = !attempt->cancel_requested && !attempt->is_last && !job_is_halted(attempt->job);
    StartLog *log = start_log_of(world, attempt->worker->pool);
    AttemptEnd end = scheduler_end_attempt(&world->scheduler, attempt, report);

    if (report.throttles && end.is_put_off)
        log->throttled_until = MAX(log->throttled_until, world->scheduler.now + report.retry_after);
    if (end.disposition == DISPOSITION_END) {
        world->finished++;
        note_end(world, job, end.stop_reason ? stop_reason_state(end.stop_reason) : report.state);
    } else if (end.disposition == DISPOSITION_RETRY) {
        assert_true(may_be_retried);
        idset_remove(&world->started, job);
    } else if (report.was_declined) {
        idset_remove(&world->started, job);
    }
    return end;
}

void world_end_attempt(World *world, Attempt *attempt) {
    world_report(world, attempt, (AttemptReport){JOB_SUCCEEDED});
}

static void check_rate(World *world, const Pool *pool) {
    StartLog *log = start_log_of(world, pool);
    size_t count = (size_t)pool->limits.rate.count;
    Usec now = world->scheduler.now;

    assert_true(now >= log->throttled_until);
    if (count > 0 && log->times.count >= count)
        assert_true(now - log->times.items[log->times.count - count] > pool->limits.rate.period);
    ARRAY_ADD(&log->times, now);
}

StoredMap *world_map(const World *world, BatchId id) {
    return &world->maps.items[id - FIRST_MAP];
}

static LabelState state_of_map(const World *world, BatchId id, bool needs_success) {
    const StoredMap *map = world_map(world, id);
    LabelState state = {true, needs_success && map->input == INPUT_CUT_SHORT ? CAUSE_CUT_SHORT : 0};

    FOR_EACH_ID(job, &map->jobs)
        if (world_job(world, job))
            idset_add(&state.unfinished, job);
        else if (needs_success && idset_contains(&world->unsuccessful, job))
            state.broken_by = job;
    if (map->input == INPUT_OPEN)
        idset_add(&state.open_batches, id);
    return state;
}

void world_depend_on_map(World *world, Gate *gate, BatchId map, bool needs_success) {
    LabelEdge *edge = scheduler_add_label_edge(&world->scheduler, gate,
                                               (LabelDependency){map + 1, 0, "map", needs_success});

    ARRAY_ADD(&world->unanswered, edge);
}

bool world_check_labels(World *world) {
    bool any = world->unanswered.count > 0;

    ARRAY_FOR_EACH(edge, &world->unanswered) {
        LabelDependency dependency = (*edge)->dependency;
        scheduler_label_checked(&world->scheduler, *edge,
                                state_of_map(world, dependency.dependent - 1, dependency.needs_success));
    }
    ARRAY_FREE(&world->unanswered);
    return any;
}

static void check_maps_have_ended(const World *world, JobId job) {
    ARRAY_FOR_EACH(dependency, &world->map_dependencies)
        if (dependency->job == job) {
            LabelState state = state_of_map(world, dependency->on, dependency->needs_success);
            assert_true(!state.broken_by && state.unfinished.size + state.open_batches.size == 0);
        }
}

static void start_job(World *world, Attempt *attempt) {
    check_rate(world, attempt->worker->pool);
    world->last_started = attempt->job->id;
    assert_true(attempt->job->subqueue->kind == KIND_PAYLOAD ||
                !idset_contains(&world->started, world->last_started));
    assert_int_equal(attempt->job->subqueue->kind, attempt->worker->kind);
    assert_false(idset_contains(&world->ended_unstarted, world->last_started));
    assert_false(idset_contains(&world->barred, world->last_started));
    assert_false(idset_contains(&world->paused, world->last_started));
    ARRAY_FOR_EACH(dependency, &world->dependencies)
        if (dependency->job == world->last_started)
            assert_false(world_job(world, dependency->on) ||
                         (dependency->needs_success && idset_contains(&world->unsuccessful, dependency->on)));
    check_maps_have_ended(world, world->last_started);
    idset_add(&world->started, world->last_started);
    scheduler_attempt_launched(&world->scheduler, attempt, NEVER);
}

JobId world_admit(World *world, const Admission *admission) {
    JobId id = scheduler_submit(&world->scheduler, admission);

    if (id && admission->feeds) {
        idset_add(&world_map(world, admission->feeds)->jobs, id);
        scheduler_batch_grew(&world->scheduler, admission->feeds, (IdRange){id, id});
    }
    return id;
}

static void carry_out(World *world, const Action *action) {
    switch (action->kind) {
    case ACTION_START_WORKER:
        assert_true(world->scheduler.worker_count <= world->scheduler.max_total_workers);
        break;
    case ACTION_STOP_WORKER:
        scheduler_worker_gone(&world->scheduler, action->worker);
        break;
    case ACTION_START_JOB:
        start_job(world, action->attempt);
        break;
    case ACTION_CHECK_JOB:
        scheduler_attempt_was_active(&world->scheduler, action->attempt, world->last_activity);
        break;
    case ACTION_ABANDON_JOB:
        world_report(world, action->attempt, (AttemptReport){JOB_QUEUED});
        break;
    case ACTION_HALT_BATCH:
        world->halts++;
        FOR_EACH_RANGE(range, &action->batch->jobs)
            idset_add_range(&world->barred, *range);
        live_batch_unref(&world->scheduler, &(LiveBatch *){action->batch});
        break;
    case ACTION_UPDATE_JOB:
    case ACTION_RECORD_STOP:
    case ACTION_WRITE_OFF_WORKER:
        break;
    case ACTION_SIGNAL_WORKER:
        world->last_signal = action->signal;
        break;
    case ACTION_END_JOB:
        idset_add(&world->ended_unstarted, action->job);
        note_end(world, action->job, stop_reason_state(action->stop_reason));
        assert_int_equal(action->cause != 0, action->stop_reason == STOP_SKIPPED);
        assert_true(action->cause <= 0 || idset_contains(&world->unsuccessful, action->cause));
        world->skipped += action->cause != 0;
        break;
    case ACTION_CHECK_LABEL:
        ARRAY_ADD(&world->unanswered, action->label_edge);
        break;
    case ACTION_END_WAIT:
    case ACTION_RENEW_WAIT:
        world->waits_ended++;
        break;
    case ACTION_ADMIT:
        if (!admission_pool(action->admission)->configured || world_admit(world, action->admission))
            scheduler_leave_line(&world->scheduler, action->admission);
        break;
    }
}

static bool act(World *world) {
    bool acted = false;

    for (Action action; scheduler_next_action(&world->scheduler, &action); acted = true)
        carry_out(world, &action);
    return acted;
}

static void make_workers_ready(World *world) {
    LIST_FOR_EACH(Pool, pool, &world->scheduler.pools, in_scheduler)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            scheduler_worker_ready(&world->scheduler, worker);
}

void world_settle(World *world) {
    int rounds = 0;

    do {
        assert_true(++rounds < 1000); /* or it is going round in circles */
        act(world);
        if (!world->workers_hang_back)
            make_workers_ready(world);
        world->due = scheduler_tick(&world->scheduler);
    } while (act(world));
}

void world_pass(World *world, Usec time) {
    Usec end = world->scheduler.now + time;

    while (world->due <= end) {
        assert_true(world->due > world->scheduler.now);
        world->scheduler.now = world->due;
        world_settle(world);
    }
    world->scheduler.now = end;
}

Pool *world_pool(const World *world, const char *name) {
    return scheduler_find_pool(&world->scheduler, name);
}

Job *world_job(const World *world, JobId id) {
    return scheduler_find_job(&world->scheduler, id);
}

Subqueue *world_subqueue(World *world, Pool *pool, uid_t user, const char *need) {
    AUTO_WORDS Words words = {};

    if (need)
        words_add(&words, need);
    return scheduler_subqueue(&world->scheduler, pool->name, user, &words, pool->limits.kind);
}

JobId world_submit_needing(World *world, const char *pool, const char *need) {
    Admission admission = {world_subqueue(world, world_pool(world, pool), 0, need)};
    JobId id = scheduler_submit(&world->scheduler, &admission);

    subqueue_unref(&admission.subqueue);
    world_settle(world);
    return id;
}

JobId world_submit(World *world, const char *pool) {
    return world_submit_needing(world, pool, nullptr);
}

void world_finish(World *world, JobId id) {
    const Job *job = world_job(world, id);

    assert_int_equal(job->location, ON_WORKER);
    world_end_attempt(world, job->attempt);
    world_settle(world);
}

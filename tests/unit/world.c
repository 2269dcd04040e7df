#include "world.h"

#include "config/config.h"
#include "testing.h"

void world_init(World *world, const char *config) {
    AUTO_BUFFER Buffer text = {0};
    CLEANUP(settings_free) Settings settings = {0};

    *world = (World){0};
    buffer_add_text(&text, config);
    assert_null(config_parse("wpd.conf", &text, &settings));
    scheduler_init(&world->scheduler);
    scheduler_configure(&world->scheduler, &settings);
    world_settle(world);
}

void world_free(World *world) {
    Scheduler *scheduler = &world->scheduler;

    scheduler_stop(scheduler);
    for (Job *job = scheduler_job_from(scheduler, 1); job;) {
        JobId id = job->id;
        if (job->state == JOB_RUNNING)
            world_finish(world, id);
        job = scheduler_job_from(scheduler, id + 1);
    }
    world_settle(world);
    assert_int_equal(scheduler->worker_count, 0);
    scheduler_free(scheduler);
    idset_free(&world->started);
    idset_free(&world->ended_unstarted);
}

static void carry_out(World *world, const Action *action) {
    switch (action->kind) {
    case ACTION_START_WORKER:
        break;
    case ACTION_STOP_WORKER:
        scheduler_worker_gone(&world->scheduler, action->worker);
        break;
    case ACTION_START_JOB:
        world->last_started = action->attempt->job->id;
        assert_false(idset_contains(&world->started, world->last_started));
        idset_add(&world->started, world->last_started);
        break;
    case ACTION_SIGNAL_JOB:
        world->last_signal = action->signal;
        break;
    case ACTION_END_JOB:
        idset_add(&world->ended_unstarted, action->job);
        break;
    case ACTION_END_WAIT:
        world->waits_ended++;
        break;
    case ACTION_ADMIT:
        assert_true(scheduler_submit(&world->scheduler, &action->admission->ticket, action->admission));
        scheduler_leave_line(action->admission);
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
    do {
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

JobId world_submit(World *world, const char *pool) {
    JobId id = scheduler_submit(&world->scheduler, &(Ticket){.pool = world_pool(world, pool)}, NULL);

    world_settle(world);
    return id;
}

void world_finish(World *world, JobId id) {
    const Job *job = world_job(world, id);

    assert_int_equal(job->state, JOB_RUNNING);
    scheduler_attempt_ended(&world->scheduler, job->attempt, JOB_SUCCEEDED);
    world_settle(world);
}

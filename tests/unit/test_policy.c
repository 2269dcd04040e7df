/* Tests timeouts, leaks, resources and blocked parents, on simulated time. */
#include <signal.h>

#include "testing.h"
#include "world.h"

#define GPUS "resources = { gpu = { slots = 2; }; };"

static JobState state_of(const World *world, JobId id) {
    return job_visible_state(world_job(world, id));
}

TEST(the_oldest_idle_worker_is_reaped_down_to_the_minimum) {
    AUTO_WORLD World world;
    world_init(&world, "pools = { default = { min_workers = 1; max_workers = 3; }; };");
    const Pool *pool = world_pool(&world, "default");

    for (int i = 0; i < 3; i++)
        world_submit(&world, "default");
    for (JobId id = 1; id <= 3; id++) {
        world_finish(&world, id);
        world_pass(&world, 10 * SECOND);
    }
    world_pass(&world, 30 * SECOND - 1);
    assert_int_equal(pool->size, 3);
    world_pass(&world, 1);
    assert_int_equal(pool->size, 2);
    world_pass(&world, DAY);
    assert_string_equal(LIST_FIRST(&pool->workers, Worker, in_pool)->name, "worker-2");
    assert_int_equal(world.due, NEVER);
}

TEST(a_worker_leaks_one_kill_timeout_after_sigkill) {
    AUTO_WORLD World world;
    world_init(&world, "pools = { default = { max_workers = 1; job_timeout = 60; }; };");
    const Worker *worker = world_job(&world, world_submit(&world, "default"))->attempt->worker;

    world_submit(&world, "default");
    world_pass(&world, 80 * SECOND - 1);
    assert_int_equal(world.last_signal, SIGKILL);
    assert_int_equal(worker->phase, WORKER_READY);
    world_pass(&world, 1);
    assert_int_equal(worker->phase, WORKER_LEAKED);
    assert_int_equal(worker->pool->counters.ended[JOB_TIMED_OUT], 1);
    assert_int_equal(state_of(&world, 2), JOB_RUNNING);
}

TEST(activity_puts_off_a_stall) {
    AUTO_WORLD World world;
    world_init(&world, "pools = { default = { stall_timeout = 80; }; };");
    const Attempt *attempt = world_job(&world, world_submit(&world, "default"))->attempt;

    world.last_activity = 90 * SECOND;
    world_pass(&world, 170 * SECOND);
    assert_int_equal(attempt->stop_reason, STOP_NONE);
    world_pass(&world, 20 * SECOND);
    assert_int_equal(attempt->stop_reason, STOP_STALLED);
}

TEST(a_claim_outlasts_a_full_pool) {
    AUTO_WORLD World world;
    world_init(&world, GPUS "pools = { default = { max_workers = 1; }; small = { max_workers = 2; }; };");

    JobId holder = world_submit_needing(&world, "small", "gpu");
    JobId large = world_submit_needing(&world, "default", "gpu=2");
    JobId passer = world_submit(&world, "default");
    JobId small = world_submit_needing(&world, "small", "gpu");
    assert_int_equal(state_of(&world, passer), JOB_RUNNING);
    world_finish(&world, holder);
    assert_int_equal(state_of(&world, small), JOB_QUEUED);
    world_finish(&world, passer);
    assert_int_equal(state_of(&world, large), JOB_RUNNING);
}

TEST(a_child_passes_a_claim_that_waits_for_its_host) {
    AUTO_WORLD World world;
    AUTO_IDSET IdSet jobs = {};
    world_init(&world, GPUS "pools = { default = { max_workers = 4; }; };");

    Wait wait = {.jobs = &jobs, .waiter = world_submit_needing(&world, "default", "gpu")};
    world_submit_needing(&world, "default", "gpu=2");
    idset_add(&jobs, world_submit_needing(&world, "default", "gpu"));
    assert_int_equal(state_of(&world, 3), JOB_QUEUED);
    assert_null(scheduler_begin_wait(&world.scheduler, &wait));
    world_settle(&world);
    world_finish(&world, 3);
}

TEST(a_child_keeps_to_the_limit_of_another_pool) {
    AUTO_WORLD World world;
    AUTO_IDSET IdSet jobs = {};
    world_init(&world, "pools = { scarce = { max_workers = 1; }; };");

    Wait wait = {.jobs = &jobs, .waiter = world_submit(&world, "default")};
    world_submit(&world, "scarce");
    idset_add(&jobs, world_submit(&world, "scarce"));
    assert_null(scheduler_begin_wait(&world.scheduler, &wait));
    world_settle(&world);
    assert_int_equal(state_of(&world, 3), JOB_QUEUED);
    world_finish(&world, 2);
    world_finish(&world, 3);
}

TEST(at_the_total_cap_a_pool_regains_its_minimum_before_a_backlog_ends) {
    AUTO_WORLD World world;
    world_init(
        &world,
        "max_total_workers = 2; pools = { default = { max_workers = 2; }; b = { max_workers = 1; }; };");

    for (int i = 0; i < 10; i++)
        world_submit(&world, "default");
    assert_int_equal(scheduler_resize(&world.scheduler, world_pool(&world, "b"), 1), 0);
    JobId late = world_submit(&world, "b");
    world_finish(&world, 1);
    assert_int_equal(state_of(&world, late), JOB_RUNNING);
}

TEST(a_child_fills_a_place_of_a_pool_in_which_no_one_waits) {
    AUTO_WORLD World world;
    AUTO_IDSET IdSet jobs = {};
    world_init(&world, "pools = { mutex = { max_workers = 1; }; };");

    Wait wait = {.jobs = &jobs, .waiter = world_submit(&world, "default")};
    world_submit(&world, "mutex");
    idset_add(&jobs, world_submit(&world, "mutex"));
    world_submit(&world, "mutex");
    assert_null(scheduler_begin_wait(&world.scheduler, &wait));
    world_finish(&world, 2);
    assert_int_equal(state_of(&world, 4), JOB_QUEUED);
    world_finish(&world, 3);
}

TEST(guests_do_not_starve_a_large_request) {
    AUTO_WORLD World world;
    AUTO_IDSET IdSet jobs = {};
    world_init(&world, GPUS "pools = { default = { max_workers = 4; }; };");

    Wait wait = {.jobs = &jobs, .waiter = world_submit(&world, "default")};
    world_submit_needing(&world, "default", "gpu");
    JobId large = world_submit_needing(&world, "default", "gpu=2");
    idset_add(&jobs, world_submit_needing(&world, "default", "gpu"));
    assert_null(scheduler_begin_wait(&world.scheduler, &wait));
    world_settle(&world);
    world_finish(&world, 2);
    world_finish(&world, large);
    world_finish(&world, 4);
}

TEST(a_submitter_in_line_claims_its_resources) {
    AUTO_WORLD World world;
    world_init(&world, GPUS "pools = { default = { max_workers = 4; }; now = { queue = \"handoff\"; }; };");
    Admission large = {world_subqueue(&world, world_pool(&world, "now"), 0, "gpu=2")};

    world_submit_needing(&world, "default", "gpu");
    assert_null(scheduler_join_line(&world.scheduler, &large));
    assert_int_equal(state_of(&world, world_submit_needing(&world, "default", "gpu")), JOB_QUEUED);
    world_finish(&world, 1);
    assert_false(large.in_line);
    subqueue_unref(&large.subqueue);
}

static JobId submit_as(World *world, uid_t user, int32_t priority) {
    Admission admission = {world_subqueue(world, world_pool(world, "default"), user, nullptr), priority};
    JobId id = scheduler_submit(&world->scheduler, &admission);

    subqueue_unref(&admission.subqueue);
    world_settle(world);
    return id;
}

TEST(a_free_worker_goes_to_who_holds_fewest_and_then_to_who_waited_longest) {
    AUTO_WORLD World world;
    static const JobId ends[] = {1, 2, 9, 5, 3}, then_starts[] = {5, 9, 3, 6, 10};
    world_init(&world, "pools = { default = { max_workers = 2; }; };");

    for (uid_t job = 0; job < 12; job++)
        submit_as(&world, job / 4, job < 4 ? 99 : 0); /* priority gains nothing against other users */
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        world_finish(&world, ends[i]);
        assert_int_equal(world.last_started, then_starts[i]);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_oldest_idle_worker_is_reaped_down_to_the_minimum),
        cmocka_unit_test(a_worker_leaks_one_kill_timeout_after_sigkill),
        cmocka_unit_test(activity_puts_off_a_stall),
        cmocka_unit_test(a_claim_outlasts_a_full_pool),
        cmocka_unit_test(a_child_passes_a_claim_that_waits_for_its_host),
        cmocka_unit_test(a_child_keeps_to_the_limit_of_another_pool),
        cmocka_unit_test(a_child_fills_a_place_of_a_pool_in_which_no_one_waits),
        cmocka_unit_test(guests_do_not_starve_a_large_request),
        cmocka_unit_test(a_submitter_in_line_claims_its_resources),
        cmocka_unit_test(a_free_worker_goes_to_who_holds_fewest_and_then_to_who_waited_longest),
        cmocka_unit_test(at_the_total_cap_a_pool_regains_its_minimum_before_a_backlog_ends),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

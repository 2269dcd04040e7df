/* Tests the scheduler's basic rules for queues and workers, on simulated time. */
#include <errno.h>
#include <signal.h>

#include "testing.h"
#include "world.h"

static const char *worker_of(const World *world, JobId id) {
    return world_job(world, id)->attempt->worker->name;
}

TEST(jobs_start_in_order_and_workers_grow_to_the_maximum) {
    AUTO_WORLD World world;
    world_init(&world, "pools = { default = { min_workers = 1; max_workers = 2; }; };");
    const Pool *pool = world_pool(&world, "default");

    assert_int_equal(pool->size, 1);
    for (JobId id = 1; id <= 4; id++)
        assert_int_equal(world_submit(&world, "default"), id);
    assert_int_equal(pool->size, 2);
    assert_int_equal(pool->queue.size, 2);
    world_finish(&world, 2);
    assert_int_equal(world.last_started, 3);
    assert_int_equal(world.due, NEVER);
}

TEST(the_newest_idle_worker_is_reused) {
    AUTO_WORLD World world;
    world_init(&world, "pools = { default = { max_workers = 3; }; };");

    for (int i = 0; i < 3; i++)
        world_submit(&world, "default");
    world_finish(&world, 1);
    world_finish(&world, 3);
    world_finish(&world, 2);
    assert_string_equal(worker_of(&world, world_submit(&world, "default")), "worker-1");
}

TEST(after_remove_the_first_worker_to_finish_goes) {
    AUTO_WORLD World world;
    world_init(&world, "pools = { default = { max_workers = 2; }; };");
    Pool *pool = world_pool(&world, "default");

    for (int i = 0; i < 3; i++)
        world_submit(&world, "default");
    assert_int_equal(scheduler_resize(&world.scheduler, pool, -3), -ERANGE);
    assert_int_equal(scheduler_resize(&world.scheduler, pool, -1), 0);
    world_finish(&world, 2);
    assert_int_equal(pool->size, 1);
    assert_int_equal(world_job(&world, 3)->location, IN_QUEUE);
}

TEST(a_line_for_room_cannot_be_jumped) {
    AUTO_WORLD World world;
    world_init(&world, "pools = { default = { max_workers = 1; queue_size = 1; }; };");
    Admission first = {world_subqueue(&world, world_pool(&world, "default"), 0, nullptr)}, second = first;

    assert_true(world_submit(&world, "default") && world_submit(&world, "default"));
    assert_null(scheduler_join_line(&world.scheduler, &first));
    assert_null(scheduler_join_line(&world.scheduler, &second));
    world_end_attempt(&world, world_job(&world, 1)->attempt);
    assert_int_equal(world_submit(&world, "default"), 0);
    assert_true(!first.in_line && second.in_line);
    scheduler_leave_line(&world.scheduler, &second);
    subqueue_unref(&first.subqueue);
}

TEST(a_job_goes_back_if_its_worker_fails_to_start) {
    AUTO_WORLD World world;
    world_init(&world, "");

    world.workers_hang_back = true;
    JobId id = world_submit(&world, "default");
    scheduler_worker_gone(&world.scheduler, world_job(&world, id)->attempt->worker);
    world.workers_hang_back = false;
    world_settle(&world);
    assert_int_equal(world_job(&world, id)->location, IN_QUEUE);
    world_pass(&world, SECOND);
    assert_string_equal(worker_of(&world, id), "worker-1");
}

TEST(at_the_total_cap_an_idle_worker_gives_way) {
    AUTO_WORLD World world;
    world_init(&world, "max_total_workers = 1; pools = { other = {}; };");

    world_submit(&world, "default");
    world_submit(&world, "other");
    assert_int_equal(world.last_started, 1);
    world_finish(&world, 1);
    assert_int_equal(world.last_started, 2);
    assert_int_equal(world.scheduler.worker_count, 1);
}

TEST(sigkill_follows_sigterm_after_kill_timeout) {
    AUTO_WORLD World world;
    world_init(&world, "");

    assert_false(scheduler_cancel(&world.scheduler, world_job(&world, world_submit(&world, "default")),
                                  STOP_CANCELLED));
    world_settle(&world);
    world_pass(&world, 10 * SECOND - 1);
    assert_int_equal(world.last_signal, SIGTERM);
    world_pass(&world, 1);
    assert_int_equal(world.last_signal, SIGKILL);
}

TEST(a_command_that_has_ended_keeps_its_outcome) {
    AUTO_WORLD World world;
    world_init(&world, "");
    Job *job = world_job(&world, world_submit(&world, "default"));

    scheduler_attempt_lingers(&world.scheduler, job->attempt);
    scheduler_cancel(&world.scheduler, job, STOP_CANCELLED);
    world_settle(&world);
    world_pass(&world, SECOND);
    assert_int_equal(world.last_signal, SIGTERM);
    assert_int_equal(job->attempt->stop_reason, STOP_NONE);
}

TEST(a_stop_drains_for_stop_timeout) {
    AUTO_WORLD World world;
    world_init(&world, "");

    world_submit(&world, "default");
    scheduler_stop(&world.scheduler);
    assert_int_equal(world_job(&world, world_submit(&world, "default"))->location, IN_QUEUE);
    world_pass(&world, MINUTE - 1);
    assert_int_equal(world.last_signal, 0);
    world_pass(&world, 1);
    assert_int_equal(world_job(&world, 1)->attempt->stop_reason, STOP_SHUTDOWN);
}

static void ignore(Wait *) {
}

TEST(a_wait_ends_with_the_last_of_its_jobs) {
    AUTO_WORLD World world;
    AUTO_IDSET IdSet jobs = {};
    Wait wait = {.jobs = &jobs, .over = ignore};
    world_init(&world, "pools = { default = { max_workers = 5; }; };");

    for (int i = 0; i < 5; i++)
        world_submit(&world, "default");
    for (JobId id = 1; id <= 5; id += 2)
        idset_add(&jobs, id);
    assert_null(scheduler_begin_wait(&world.scheduler, &wait));
    world_finish(&world, 5);
    world_finish(&world, 1);
    assert_int_equal(world.waits_ended, 0);
    world_finish(&world, 3);
    assert_int_equal(world.waits_ended, 1);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_start_in_order_and_workers_grow_to_the_maximum),
        cmocka_unit_test(the_newest_idle_worker_is_reused),
        cmocka_unit_test(after_remove_the_first_worker_to_finish_goes),
        cmocka_unit_test(a_line_for_room_cannot_be_jumped),
        cmocka_unit_test(a_job_goes_back_if_its_worker_fails_to_start),
        cmocka_unit_test(at_the_total_cap_an_idle_worker_gives_way),
        cmocka_unit_test(sigkill_follows_sigterm_after_kill_timeout),
        cmocka_unit_test(a_command_that_has_ended_keeps_its_outcome),
        cmocka_unit_test(a_stop_drains_for_stop_timeout),
        cmocka_unit_test(a_wait_ends_with_the_last_of_its_jobs),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* Tests prefetching, on simulated time. */
#include "testing.h"
#include "world.h"

static Pool *start_with_backlog(World *world, int jobs) {
    world_init(world, "pools = { default = { max_workers = 2; " HANDLER " }; };");
    for (int i = 0; i < jobs; i++)
        world_submit(world, "default");
    return world_pool(world, "default");
}

static void note_answers(World *world, Pool *pool, int64_t jobs, Usec each) {
    for (; jobs > 0; jobs--)
        pace_note(&pool->pace, 1, each);
    world_settle(world);
}

TEST(the_window_grows_with_the_run_of_tiny_jobs_up_to_two_milliseconds) {
    AUTO_WORLD World world;
    Pool *pool = start_with_backlog(&world, 5000);

    assert_int_equal(pool->prefetched, 0);
    note_answers(&world, pool, 80, 10);
    assert_int_equal(pool->running + pool->prefetched, 2 * 10);
    note_answers(&world, pool, 10000, 10);
    assert_int_equal(pool->running + pool->prefetched, 2 * 200);
}

TEST(one_slow_job_ends_the_trust) {
    AUTO_WORLD World world;
    Pool *pool = start_with_backlog(&world, 5000);

    for (int i = 0; i < 10000; i++)
        pace_note(&pool->pace, 1, 10);
    note_answers(&world, pool, 1, 200 * MSEC);
    assert_int_equal(pool->prefetched, 0);
    note_answers(&world, pool, 10000, 3 * MSEC);
    assert_int_equal(pool->prefetched, 0);
}

TEST(a_short_queue_is_left_for_whoever_is_free) {
    AUTO_WORLD World world;
    Pool *pool = start_with_backlog(&world, 22);

    note_answers(&world, pool, 10000, 10);
    assert_true(pool->prefetched > 0 && pool->queue.size >= 10);
}

TEST(jobs_in_a_row_are_shared_between_handlers) {
    AUTO_WORLD World world;
    Pool *pool = start_with_backlog(&world, 5000);
    int64_t among_twelve = 0;

    pace_note(&pool->pace, 300, 300 * 60);
    world_settle(&world);
    LIST_FOR_EACH(Attempt, attempt, &LIST_FIRST(&pool->workers, Worker, in_pool)->attempts, in_worker)
        among_twelve += attempt->job->id > 10 && attempt->job->id <= 22;
    assert_int_equal(among_twelve, 6);
}

/* The most that one handler holds of any `length` consecutive jobs. */
static int64_t most_held_in_a_run(const Pool *pool, int64_t length) {
    int64_t most = 0;

    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
        LIST_FOR_EACH(Attempt, first, &worker->attempts, in_worker) {
            int64_t held = 0;
            LIST_FOR_EACH(Attempt, attempt, &worker->attempts, in_worker)
                held += attempt->job->id >= first->job->id && attempt->job->id < first->job->id + length;
            most = MAX(most, held);
        }
    return most;
}

static void answer(World *world, const Worker *worker, int jobs) {
    for (; jobs > 0; jobs--)
        world_finish(world, worker_first_attempt(worker)->job->id);
}

TEST(no_handler_gets_much_more_than_its_share_of_a_run_of_jobs) {
    AUTO_WORLD World world;

    world_init(&world, "pools = { default = { max_workers = 8; " HANDLER " }; };");
    for (int i = 0; i < 9000; i++)
        world_submit(&world, "default");
    Pool *pool = world_pool(&world, "default");
    const Worker *quickest = LIST_FIRST(&pool->workers, Worker, in_pool);
    note_answers(&world, pool, 10000, 5);
    assert_int_equal(quickest->attempts.size, 400);
    assert_in_range(most_held_in_a_run(pool, 200), 25, 32);

    /* One runs ahead of the others, and then they fall silent. */
    answer(&world, quickest, 300);
    assert_true(quickest->attempts.size > 200);
    assert_in_range(most_held_in_a_run(pool, 200), 25, 32);
    world_pass(&world, 5 * MSEC);
    answer(&world, quickest, 500);
    assert_in_range(quickest->attempts.size, 2, 8);
}

TEST(a_fixed_window_takes_no_more_than_a_share) {
    AUTO_WORLD World world;

    world_init(&world, "pools = { default = { max_workers = 4; prefetch = 8; " HANDLER " }; };");
    Pool *pool = world_pool(&world, "default");
    scheduler_set_paused(&world.scheduler, pool, true);
    for (int i = 0; i < 8; i++)
        world_submit(&world, "default");
    scheduler_set_paused(&world.scheduler, pool, false);
    world_settle(&world);
    assert_int_equal(pool->size, 4);
    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
        assert_int_equal(worker->attempts.size, 2);
}

TEST(each_attempt_within_a_workers_capacity_has_its_own_deadline) {
    AUTO_WORLD World world;

    world_init(&world,
               "pools = { default = { max_workers = 1; concurrency = 2; job_timeout = 60; " HANDLER " }; };");
    const Attempt *first = world_job(&world, world_submit(&world, "default"))->attempt;
    world_pass(&world, 10 * SECOND);
    const Attempt *second = world_job(&world, world_submit(&world, "default"))->attempt;
    const Job *third = world_job(&world, world_submit(&world, "default"));
    assert_int_equal(third->location, IN_QUEUE);
    world_pass(&world, 50 * SECOND);
    assert_int_equal(first->stop_reason, STOP_TIMEOUT);
    assert_int_equal(second->stage, ATTEMPT_RUNNING);
    world_finish(&world, first->job->id);
    assert_int_equal(second->deadline.due, 70 * SECOND);
    assert_int_equal(third->attempt->deadline.due, 120 * SECOND);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_grows_with_the_run_of_tiny_jobs_up_to_two_milliseconds),
        cmocka_unit_test(each_attempt_within_a_workers_capacity_has_its_own_deadline),
        cmocka_unit_test(one_slow_job_ends_the_trust),
        cmocka_unit_test(a_short_queue_is_left_for_whoever_is_free),
        cmocka_unit_test(jobs_in_a_row_are_shared_between_handlers),
        cmocka_unit_test(no_handler_gets_much_more_than_its_share_of_a_run_of_jobs),
        cmocka_unit_test(a_fixed_window_takes_no_more_than_a_share),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

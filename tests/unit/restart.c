/* The last scheduler stands in for the store and the runners: the new one is built from what they would
 * know. */
#include "restart.h"

#include <inttypes.h>

#include "testing.h"

static void restore_pools(Scheduler *scheduler, const Scheduler *last) {
    LIST_FOR_EACH(Pool, former, &last->pools, in_scheduler) {
        Pool *pool = scheduler_restore_pool(scheduler, former->name);
        pool_restore_offset(pool, former->offset, former->offset_from);
        scheduler_set_paused(scheduler, pool, former->paused);
        rate_throttle(pool, former->rate_window.throttled_until);
        ARRAY_FOR_EACH(time, &former->rate_window.starts)
            rate_note_start(pool, *time);
    }

    int64_t minimums = scheduler_sum_of_minimums(scheduler);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        scheduler_review_offset(scheduler, pool, minimums);
}

static Gate *restore_gate(World *world, const Job *former) {
    Gate *gate = gate_new(&world->scheduler, former->gate->terms);

    ARRAY_FOR_EACH(dependency, &world->dependencies)
        if (dependency->job == former->id && world_job(world, dependency->on))
            scheduler_add_edge(&world->scheduler, gate, dependency->on, dependency->needs_success);
    ARRAY_FOR_EACH(dependency, &world->map_dependencies)
        if (dependency->job == former->id && former->gate->follows_label)
            world_depend_on_map(world, gate, dependency->on, dependency->needs_success);
    return gate;
}

static Job *restore_job(World *world, const Job *former) {
    Scheduler *scheduler = &world->scheduler;
    const Subqueue *subqueue = former->subqueue;
    AUTO_WORDS Words needs = {};

    for (size_t i = 0; i < subqueue->needs.count; i++)
        words_printf(&needs, "%s=%" PRId64, subqueue->needs.items[i].resource->name,
                     subqueue->needs.items[i].count);

    Admission admission = {
        scheduler_subqueue(scheduler, job_pool(former)->name, job_user(former)->uid, &needs, subqueue->kind),
        former->priority, .gate = former->location == IN_GATE ? restore_gate(world, former) : nullptr};
    if (former->location == ON_WORKER && former->attempt->is_paused &&
        attempt_is_redelivered(former->attempt))
        admission.gate = gate_new(scheduler, (GateTerms){.is_paused = true});
    admission.group = user_queue_group(admission.subqueue->user_queue,
                                       job_group(former) ? job_group(former)->name : nullptr);
    if (former->batch && former->batch->halts && !job_is_halted(former))
        admission.batch = scheduler_batch(scheduler, former->batch->id);
    if (job_map_limit(former))
        admission_limit_map(&admission, job_map_limit(former)->batch, job_map_limit(former)->max);
    if (subqueue->isolated)
        admission_note_crashes(&admission, CRASHES_TO_ISOLATE);

    Job *job = scheduler_restore_job(scheduler, &admission, former->id, scheduler->now - former->queued_at);
    admission_clear(scheduler, &admission);
    return job;
}

static void adopt(Scheduler *scheduler, Job *job, const Attempt *former) {
    AUTO_WORDS Words grants = {};
    AUTO_WORDS Words kept = {};

    grants_to_words(&former->worker->grants, &grants);

    const Attempt *attempt = scheduler_adopt_job(
        scheduler, job,
        &(AdoptedAttempt){(former->is_paused ? MAX(former->paused_at, former->started) : scheduler->now) -
                              former->started,
                          former->own_timeout, former->timeout, former->stall_timeout, &grants,
                          former->is_paused, former->is_last || job_is_halted(former->job)});
    grants_to_words(&attempt->worker->grants, &kept);
    assert_int_equal(kept.bytes.size, grants.bytes.size);
    assert_memory_equal(buffer_text(&kept.bytes), buffer_text(&grants.bytes), grants.bytes.size);
    if (former->is_paused)
        return;
    assert_int_equal(attempt->timeout_at, former->timeout_at);
    assert_true(attempt->deadline.due <= former->timeout_at);
}

IdSet world_restart(World *world, const char *config) {
    AUTO_WORLD World last = {world->scheduler, world->settings};
    Scheduler *scheduler = &world->scheduler;
    IdSet adopted = {}, to_cancel = {};

    world_configure_anew(world, config);
    scheduler->subqueues_looked_at = last.scheduler.subqueues_looked_at;
    scheduler_set_time(scheduler, last.scheduler.now);
    restore_pools(scheduler, &last.scheduler);
    for (const Job *former = scheduler_job_from(&last.scheduler, 1); former;
         former = scheduler_job_from(&last.scheduler, former->id + 1)) {
        const Attempt *attempt = former->location == ON_WORKER ? former->attempt : nullptr;
        bool is_adopted = former->location == ON_WORKER && attempt->stage != ATTEMPT_RESERVED &&
                          !attempt_is_redelivered(attempt);
        Job *job = restore_job(world, former);
        if (is_adopted) {
            adopt(scheduler, job, attempt);
            idset_add(&adopted, job->id);
        }
        if ((attempt && attempt->cancel_requested) || (!is_adopted && job_is_halted(former)))
            idset_add(&to_cancel, job->id);
    }
    scheduler_restore_last_id(scheduler, last.scheduler.last_id);
    FOR_EACH_ID(id, &to_cancel)
        scheduler_cancel(scheduler, world_job(world, id), STOP_CANCELLED);
    idset_free(&to_cancel);
    return adopted;
}

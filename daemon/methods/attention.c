/* Looks for trouble in the daemon and its pools, and writes a note for `status` about each case. */
#include "methods/attention.h"

#include <inttypes.h>

#include "base/clock.h"
#include "manager/copy.h"
#include "manager/execution.h"
#include "manager/restore.h"
#include "methods/access.h"
#include "methods/handlers.h"
#include "methods/why_not_started.h"

constexpr Usec STILLNESS_NOTED = 2 * MINUTE;
constexpr Usec DEATH_NOTED = DAY;

constexpr int FAILURES_FOR_AN_OUTAGE = 3;
constexpr int NAMED_MAX = 5; /* jobs or workers of one kind */

#define note(notes, ...) json_array_append_new(notes, json_sprintf(__VA_ARGS__))

/* How long a running job has printed nothing and used no CPU time, if that is worth a mention; or 0. */
static Usec attempt_stillness(const Scheduler *scheduler, const Attempt *attempt) {
    const Assignment *assignment = job_assignment(attempt->job);

    if (!assignment || attempt->waits.size > 0 || attempt_is_frozen(attempt))
        return 0;
    Usec active_at = assignment->active_at;
    Usec still = scheduler->now - MAX(active_at, MAX(attempt->waited_at, attempt->started));
    return still >= STILLNESS_NOTED ? still : 0;
}

static void note_workers(json_t *notes, const Scheduler *scheduler, const Pool *pool) {
    int still_jobs = 0, leaked = 0;

    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool) {
        const Attempt *attempt = worker_first_attempt(worker);
        Usec still = attempt ? attempt_stillness(scheduler, attempt) : 0;
        if (still && still_jobs++ < NAMED_MAX)
            note(notes,
                 "job %" PRId64 " has been silent and still for %s; if it hangs, `wpctl cancel %" PRId64
                 "` ends it, and stall_timeout would end such jobs",
                 attempt->job->id, format_duration(still).text, attempt->job->id);
        if (worker->phase != WORKER_LEAKED || (!worker->leaked_on && !worker->thread->handler) ||
            leaked++ >= NAMED_MAX)
            continue;
        AUTO_FREE char *what =
            worker->leaked_on ? xasprintf("job %" PRId64, worker->leaked_on) : xstrdup("its handler");
        note(notes,
             "%s has leaked: it has not come back from %s even after SIGKILL; look for a "
             "dead mount or device%s",
             worker->name, what, worker->grants.size > 0 ? "; the job's resources stay taken" : "");
    }
    if (still_jobs > NAMED_MAX)
        note(notes, "%d more jobs of pool %s are silent and still", still_jobs - NAMED_MAX, pool->name);
}

static void note_impossible_needs(json_t *notes, const Scheduler *scheduler, const Pool *pool) {
    LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
        LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue) {
            const Resource *lacking = pool->worker_needs.count > 0 && pool->size > 0
                                          ? nullptr
                                          : subqueue_lacks_for_good(scheduler, subqueue);
            if (lacking && subqueue_first(subqueue)) {
                note(notes,
                     "job %" PRId64
                     " needs more of %s than the configuration has%s; change that, or cancel the job",
                     subqueue_first(subqueue)->id, lacking->name,
                     resource_kept(scheduler, lacking) > 0 ? " beside the min_workers of handlers" : "");
                return;
            }
        }
}

/* No job ends as failed while it has retries left, so an outage would otherwise look like health. */
static void note_outage(json_t *notes, const Scheduler *scheduler, const Pool *pool) {
    const Job *last = scheduler_find_job(scheduler, pool->last_failed);

    if (pool->failures_in_a_row >= FAILURES_FOR_AN_OUTAGE &&
        (pool->queue.retrying > 0 || (last && !job_is_paused(last))))
        note(notes,
             "the last %" PRId64
             " attempts in pool %s have all failed, and its jobs are being retried; see `wpctl show %" PRId64
             "`",
             pool->failures_in_a_row, pool->name, pool->last_failed);
    else if (pool->queue.retrying > 0 &&
             pool->counters.attempts_failed + pool->counters.ended[JOB_SUCCEEDED] == 0)
        note(
            notes,
            "%" PRId64
            " job%s of pool %s had failed before the daemon started, and will be retried; see `wpctl list --state waiting`",
            pool->queue.retrying, plural(pool->queue.retrying), pool->name);
}

void attention_for_pool(json_t *notes, const Call *call, const Pool *pool) {
    const Manager *manager = call->manager;
    const Scheduler *scheduler = &manager->scheduler;
    bool matters = pool->queue.size > 0 || pool->paused || !pool->configured;
    json_t *standstill = matters && !scheduler->stopping ? describe_standstill(scheduler, pool) : nullptr;

    if (standstill)
        json_array_append_new(notes, standstill);
    else if (pool->grow_after > scheduler->now && manager->workers.start_error)
        note(notes, "pool %s cannot start a worker: %s", pool->name,
             strerrordesc_np(-manager->workers.start_error));
    if (pool->configured)
        note_handlers(notes, call, pool);
    note_impossible_needs(notes, scheduler, pool);
    note_outage(notes, scheduler, pool);
    note_workers(notes, scheduler, pool);
}

/* `count` is how many there are in all. */
static char *name_some(const IdSet *jobs, int64_t count) {
    Buffer ids = {};
    int shown = 0;

    for (JobId id = idset_from(jobs, 1); id && shown < NAMED_MAX; id = idset_from(jobs, id + 1))
        buffer_printf(&ids, "%s%" PRId64, shown++ ? ", " : "", id);
    if (count > shown)
        buffer_add_text(&ids, ", ...");
    return buffer_release(&ids);
}

static void note_interrupted(json_t *notes, const IdSet *jobs) {
    AUTO_FREE char *ids = name_some(jobs, jobs->size);

    note(notes, "%" PRId64 " job%s interrupted (%s); see `wpctl list --all --state interrupted`", jobs->size,
         jobs->size == 1 ? " was" : "s were", ids);
}

void attention_for_failures(json_t *notes, const Call *call, const Pool *pool) {
    FailureSummary failed = failures_summarize(&call->manager->outcomes.failures, call->peer.identity.uid,
                                               caller_is_admin(call), pool, NAMED_MAX);
    AUTO_FREE char *ids = name_some(&failed.latest, failed.count);

    if (failed.count > 0)
        note(notes,
             "%" PRId64
             " job%s failed in the last day (%s); see `wpctl list%s --state failed,timed_out --since 1d`",
             failed.count, plural(failed.count), ids, failed.has_others ? " --all" : "");
    idset_free(&failed.latest);
}

static void note_storage(json_t *notes, const Call *call) {
    LIST_FOR_EACH(UserRecord, user, &call->manager->users.records, node) {
        const Storage *storage = &users_get(&call->manager->users, user->uid)->storage;
        if (user->uid != call->peer.identity.uid && !caller_is_admin(call))
            continue;
        if (storage->output->used >= storage->output->max)
            note(notes, "the output of uid %u has reached user_storage_max (%s), so no more of it is kept",
                 user->uid, format_size(storage->output->max).text);
        if (storage->commands >= storage_commands_max(storage))
            note(
                notes,
                "the stored commands of uid %u take %s, so it can submit no more; see `wpctl clean` and user_storage_max",
                user->uid, format_size(storage->commands).text);
    }
}

/* By default little is ever deleted, so someone has to be told before the disk is full. */
static void note_large_store(json_t *notes, const Manager *manager) {
    int64_t size = 0, available = store_disk_available(manager->store);

    LIST_FOR_EACH(UserRecord, user, &manager->users.records, node)
        size += user->storage.output->used + user->storage.commands;
    if (available > 0 && size > available / 2)
        note(
            notes,
            "the store holds about %s, and its disk has %s left; delete ended jobs with `wpctl clean`, or set keep",
            format_size(size).text, format_size(available).text);
}

void attention_for_daemon(json_t *notes, const Call *call) {
    const Manager *manager = call->manager;
    const Scheduler *scheduler = &manager->scheduler;
    AUTO_FREE char *store_error = store_describe_error(manager->store, scheduler->now);
    const Death *death = &manager->workers.last_death;
    size_t held_back = budgets_count_waiting(&manager->server, call->peer.identity.uid);
    int64_t dropped = log_dropped_count();

    if (store_error)
        note(notes, "%s", store_error);
    if (copy_explanation(manager->store))
        note(notes, "%s", copy_explanation(manager->store));
    note_storage(notes, call);
    note_large_store(notes, manager);
    if (held_back > 0)
        note(
            notes,
            "%zu of your large calls wait, because your other calls are waiting for room in a queue or their replies are unread",
            held_back);
    if (dropped > 0)
        note(notes, "the log has lost %" PRId64 " line%s, because it was not being read", dropped,
             plural(dropped));
    if (scheduler->leaves_commands)
        note(notes,
             "the daemon restarts once its handlers have finished their jobs; running commands carry on");
    else if (scheduler->stopping)
        note(notes, "the daemon is stopping; queued jobs start when it is back");
    if (manager->reloader.last_mistake)
        note(notes, "the last reload failed: %s",
             caller_is_admin(call) ? manager->reloader.last_mistake : "the log says why");
    if (scheduler->job_starved && scheduler_is_at_cap(scheduler))
        note(notes, "jobs wait because max_total_workers (%" PRId64 ") is reached, with %" PRId64 " leaked",
             scheduler->max_total_workers, scheduler->workers_leaked);
    if (death->time && scheduler->now - death->time < DEATH_NOTED)
        note(notes, "the thread of %s exited unexpectedly %s ago, and was replaced", death->worker,
             format_duration(scheduler->now - death->time).text);
    if (manager->outcomes.interrupted.size > 0 && wall_now() - manager->started < INTERRUPTION_NOTICE)
        note_interrupted(notes, &manager->outcomes.interrupted);
}

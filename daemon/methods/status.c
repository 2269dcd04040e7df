/* Status: answered from memory, so that it is quick whatever the disk does. */
#include <inttypes.h>
#include <unistd.h>

#include "base/version.h"
#include "core/command.h"
#include "manager/execution.h"
#include "methods/describe.h"
#include "methods/methods.h"
#include "proto/bytes.h"

enum {
    COMMAND_SHOWN_MAX = 400,
    IDS_SHOWN_MAX = 5,
};

static json_t *shortened_command(const Assignment *assignment) {
    AUTO_FREE char *line = command_describe(assignment->batch, assignment->item);
    size_t length = strnlen(line, COMMAND_SHOWN_MAX);

    while ((line[length] & 0xc0) == 0x80)
        length--;
    return json_sprintf("%.*s%s", (int)length, line, line[length] ? "..." : "");
}

/* Whichever busy worker finishes first is the one that goes, so the oldest stand for those. */
static const char *worker_state(const Worker *worker, int64_t *surplus) {
    if (worker->phase == WORKER_STARTING)
        return "starting";
    if (worker->attempts.size == 0)
        return "idle";
    return (*surplus)-- > 0 ? "retiring" : "busy";
}

static json_t *describe_worker(const Scheduler *scheduler, const Worker *worker, int64_t *surplus) {
    const Attempt *attempt = LIST_FIRST(&worker->attempts, Attempt, in_worker);
    const Assignment *assignment = attempt ? job_assignment(attempt->job) : NULL;
    pid_t pid = assignment ? assignment->pid : 0;
    json_t *object = json_object();

    put(object, "name", json_string(worker->name));
    put(object, "state", json_string(worker_state(worker, surplus)));
    put(object, "job", attempt ? json_integer(attempt->job->id) : json_null());
    put(object, "pid", pid ? json_integer(pid) : json_null());
    put(object, "seconds", seconds_to_json((scheduler->now - worker->since) / MSEC * MSEC));
    if (assignment)
        put(object, "command", shortened_command(assignment));
    return object;
}

static json_t *describe_counters(const Counters *counters) {
    json_t *object = json_pack("{sI}", "submitted", (json_int_t)counters->submitted);

    json_object_update_new(object, describe_counts(counters->ended, STATES_ALL & ~STATES_UNFINISHED));
    put(object, "rejected", json_integer(counters->rejected));
    put(object, "reaped", json_integer(counters->reaped));
    put(object, "replaced", json_integer(counters->replaced));
    return object;
}

static json_t *describe_pool(const Scheduler *scheduler, const Pool *pool) {
    json_t *object = json_object(), *workers = json_array();
    int64_t surplus = pool->running - pool_bounds_now(scheduler, pool).max;

    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
        if (worker->phase != WORKER_DISMISSED)
            json_array_append_new(workers, describe_worker(scheduler, worker, &surplus));
    put(object, "name", json_string(pool->settings.name));
    put(object, "configured", json_boolean(pool->configured));
    put(object, "min_workers", json_integer(pool_bounds(pool).min));
    put(object, "max_workers", json_integer(pool_bounds(pool).max));
    put(object, "offset", json_integer(pool->offset));
    put(object, "queue_size", json_integer(pool->settings.queue_size));
    put(object, "queued", json_integer(pool->queue.size));
    put(object, "running", json_integer(pool->running));
    put(object, "workers", workers);
    put(object, "counters", describe_counters(&pool->counters));
    return object;
}

static void note_pool(json_t *notes, const Manager *manager, const Pool *pool) {
    const char *name = pool->settings.name;
    int64_t queued = pool->queue.size;

    if (!pool->configured)
        json_array_append_new(notes,
                              json_sprintf("pool %s has left the configuration; put it back, or end its jobs "
                                           "with `wpctl cancel -p %s`",
                                           name, name));
    else if (queued > 0 && pool_bounds(pool).max == 0)
        json_array_append_new(notes, json_sprintf("pool %s has %" PRId64 " job%s queued and no workers; "
                                                  "`wpctl add -p %s` gives it one",
                                                  name, queued, plural(queued), name));
    else if (pool->grow_after > manager->scheduler.now && manager->start_error)
        json_array_append_new(notes, json_sprintf("pool %s cannot start a worker: %s", name,
                                                  strerrordesc_np(-manager->start_error)));
}

static void note_interrupted(json_t *notes, const IdSet *jobs) {
    AUTO_BUFFER Buffer ids = {0};
    int shown = 0;

    if (jobs->size == 0)
        return;
    for (JobId id = idset_from(jobs, 1); id && shown < IDS_SHOWN_MAX; id = idset_from(jobs, id + 1))
        buffer_printf(&ids, "%s%" PRId64, shown++ ? ", " : "", id);
    json_array_append_new(
        notes,
        json_sprintf("%" PRId64 " job%s interrupted (%s%s); see `wpctl list --state interrupted`", jobs->size,
                     jobs->size == 1 ? " was" : "s were", ids.data, jobs->size > shown ? ", ..." : ""));
}

static void note_daemon(json_t *notes, const Manager *manager) {
    const char *trouble = store_trouble(manager->store);

    if (trouble)
        json_array_append_new(
            notes,
            json_sprintf("the store cannot be written (%s), so no job is accepted or started", trouble));
    if (manager->scheduler.stopping)
        json_array_append_new(notes,
                              json_string("the daemon is stopping; queued jobs start when it is back"));
    note_interrupted(notes, &manager->interrupted);
}

void method_status(Call *call) {
    const Manager *manager = call->manager;
    const Paths *paths = &manager->instance->paths;
    const char *only = params_text(call, "pool");

    if (!params_accept(call) || (only && !require_pool(call, only)))
        return;
    json_t *status = json_object(), *pools = json_array(), *notes = json_array();
    note_daemon(notes, manager);
    LIST_FOR_EACH(Pool, pool, &manager->scheduler.pools, in_scheduler) {
        if (only ? !streq(only, pool->settings.name)
                 : !pool->configured && pool->queue.size + pool->running == 0)
            continue;
        json_array_append_new(pools, describe_pool(&manager->scheduler, pool));
        note_pool(notes, manager, pool);
    }
    put(status, "version", json_string(WPD_VERSION));
    put(status, "pid", json_integer(getpid()));
    put(status, "started", time_to_json(manager->started));
    put(status, "socket", string_to_json(paths->socket));
    put(status, "config", string_to_json(paths->config));
    put(status, "store", string_to_json(paths->store));
    put(status, "stopping", json_boolean(manager->scheduler.stopping));
    put(status, "pools", pools);
    put(status, "attention", notes);
    call_reply(call, status);
}

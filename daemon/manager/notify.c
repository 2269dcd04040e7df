#include "manager/notify.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "manager/manager.h"

static const Usec INTERVAL = SECOND, STOP_EXTENSION = MINUTE;

static char *describe_load(const Manager *manager) {
    const Scheduler *scheduler = &manager->scheduler;
    AUTO_FREE char *store_error = store_describe_error(manager->store, scheduler->now);
    Buffer line = {0};
    int64_t running = 0, queued = 0;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        running += pool_visible_running(pool);
        queued += pool_visible_queued(pool);
    }
    int64_t workers = scheduler->worker_count - scheduler->workers_leaving - scheduler->workers_leaked;
    buffer_printf(&line, "%s%" PRId64 " running, %" PRId64 " queued, %" PRId64 " worker%s",
                  scheduler->stopping ? "stopping: " : "", running, queued, workers, plural(workers));
    if (scheduler->workers_leaked > 0)
        buffer_printf(&line, ", %" PRId64 " leaked", scheduler->workers_leaked);
    if (manager->reloader.last_mistake)
        buffer_add_text(&line, "; the last reload failed");
    if (store_error)
        buffer_printf(&line, "; %s", store_error);
    return buffer_release(&line);
}

Usec notify_load(Manager *manager) {
    Notifier *notifier = &manager->notifier;
    Usec now = manager->scheduler.now;
    bool stopping = manager->scheduler.stopping;

    if (!notifier->enabled)
        return NEVER;
    if (now < notifier->quiet_until)
        return notifier->quiet_until;

    AUTO_FREE char *load = describe_load(manager);
    bool changed = !notifier->told || !streq(load, notifier->told);
    if (changed)
        sd_notifyf(false, "STATUS=%s", load);
    if (stopping)
        sd_notifyf(false, "EXTEND_TIMEOUT_USEC=%" PRId64, STOP_EXTENSION);
    free(notifier->told);
    notifier->told = TAKE(load);
    notifier->quiet_until = now + INTERVAL;

    /* A commit that hangs brings no event of its own. */
    return stopping || !store_is_idle(manager->store) ? notifier->quiet_until : NEVER;
}

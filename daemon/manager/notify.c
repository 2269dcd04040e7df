/* Builds the line that `systemctl status` shows. */
#include "manager/notify.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

constexpr Usec INTERVAL = SECOND;
constexpr Usec STOP_EXTENSION = MINUTE;

static char *describe_load(const Notifier *notifier, bool reload_failed) {
    const Scheduler *scheduler = notifier->scheduler;
    AUTO_FREE char *store_error = store_describe_error(notifier->store, scheduler->now);
    Buffer line = {};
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
    if (reload_failed)
        buffer_add_text(&line, "; the last reload failed");
    if (store_error)
        buffer_printf(&line, "; %s", store_error);
    return buffer_release(&line);
}

/* Returns when to look again. */
static Usec notify(Notifier *notifier, bool reload_failed) {
    Usec now = notifier->scheduler->now;
    bool stopping = notifier->scheduler->stopping;

    if (!notifier->enabled)
        return NEVER;
    if (now < notifier->quiet_until)
        return notifier->quiet_until;

    AUTO_FREE char *load = describe_load(notifier, reload_failed);
    bool changed = !notifier->told || !streq(load, notifier->told);
    if (changed)
        sd_notifyf(false, "STATUS=%s", load);
    if (stopping)
        sd_notifyf(false, "EXTEND_TIMEOUT_USEC=%" PRId64, STOP_EXTENSION);
    free(notifier->told);
    notifier->told = TAKE(load);
    notifier->quiet_until = now + INTERVAL;

    /* A commit that hangs brings no event of its own. */
    return stopping || !store_is_idle(notifier->store) ? notifier->quiet_until : NEVER;
}

void notifier_update(Notifier *notifier, bool reload_failed) {
    timer_set(&notifier->timer, notify(notifier, reload_failed));
}

void notifier_clear(Notifier *notifier) {
    timer_clear(&notifier->timer);
    free(notifier->told);
}

/* The kernel cancels a timer with TFD_TIMER_CANCEL_ON_SET whenever the wall clock jumps. */
#include "manager/wall_clock.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"

static int on_jump(sd_event_source *, int timer, uint32_t, void *scheduler) {
    uint64_t expirations = 0;

    if (read(timer, &expirations, sizeof expirations) < 0 && errno == ECANCELED)
        scheduler_wall_clock_changed(scheduler, wall_now());
    return 0;
}

int wall_clock_watch(sd_event *event, Scheduler *scheduler) {
    const struct itimerspec never = {.it_value.tv_sec = INT32_MAX};
    AUTO_CLOSE int timer = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC);
    CLEANUP(sd_event_source_unrefp) sd_event_source *source = nullptr;

    if (timer < 0 || timerfd_settime(timer, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, nullptr) < 0)
        return -errno;

    int r = sd_event_add_io(event, &source, timer, EPOLLIN, on_jump, scheduler);
    if (r < 0)
        return r;
    take_fd(&timer);
    sd_event_source_set_io_fd_own(source, true);
    return sd_event_source_set_floating(source, true);
}

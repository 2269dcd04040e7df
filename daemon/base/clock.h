/* Reading the clocks. Deadlines use the monotonic clock, so that setting the time does not move them. The
 * wall clock is for timestamps. */
#pragma once

#include <poll.h>
#include <time.h>

#include "base/units.h"

static inline Usec read_clock(clockid_t clock) {
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

static inline Usec monotonic_now() {
    return read_clock(CLOCK_MONOTONIC);
}

static inline Usec wall_now() {
    return read_clock(CLOCK_REALTIME);
}

/* Like poll(), but takes a deadline on the monotonic clock, or NEVER. */
static inline int poll_until(struct pollfd *fds, size_t count, Usec deadline) {
    Usec now = deadline == NEVER ? 0 : monotonic_now(), left = MAX(deadline - now, 0);

    return ppoll(fds, count,
                 deadline == NEVER ? nullptr : &(struct timespec){left / SECOND, left % SECOND * 1000},
                 nullptr);
}

/* Deadlines use the monotonic clock. The wall clock only dates records. */
#pragma once

#include <time.h>

#include "base/units.h"

static inline Usec read_clock(clockid_t clock) {
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

static inline Usec monotonic_now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

static inline Usec wall_now(void) {
    return read_clock(CLOCK_REALTIME);
}

/* The timeout that makes poll() return at a monotonic deadline. */
static inline int poll_timeout_until(Usec deadline) {
    if (deadline == NEVER)
        return -1;
    Usec left = deadline - monotonic_now();
    return left <= 0 ? 0 : (int)MIN((left + MSEC - 1) / MSEC, INT32_MAX);
}

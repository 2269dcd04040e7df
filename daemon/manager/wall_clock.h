/* Tells the scheduler when the wall clock is set, or the machine has slept, so that `--at 02:00` still means
 * two o'clock. All of the scheduler's times are by the monotonic clock. */
#pragma once

#include <systemd/sd-event.h>

#include "core/scheduler.h"

/* The watch lasts as long as the event loop. */
int wall_clock_watch(sd_event *event, Scheduler *scheduler);

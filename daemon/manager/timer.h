/* A one-shot timer on the event loop. Each part of the manager that has deadlines owns one. */
#pragma once

#include <systemd/sd-event.h>

#include "base/units.h"

typedef struct Timer {
    sd_event_source *source;
    Usec due;
    void (*fire)(struct Timer *timer);
} Timer;

/* `fire` may be NULL for a part that is updated after every event anyway, and only needs the loop to wake. */
int timer_init(Timer *timer, sd_event *event, void (*fire)(Timer *timer));
void timer_clear(Timer *timer);

/* `due` is by the monotonic clock, and NEVER turns the timer off. Setting the same time again is free. */
void timer_set(Timer *timer, Usec due);

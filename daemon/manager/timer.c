/* Wraps a time source of sd-event. */
#include "manager/timer.h"

static int on_due(sd_event_source *, uint64_t, void *data) {
    Timer *timer = data;

    timer->due = NEVER;
    if (timer->fire)
        timer->fire(timer);
    return 0;
}

int timer_init(Timer *timer, sd_event *event, void (*fire)(Timer *timer)) {
    *timer = (Timer){.due = NEVER, .fire = fire};
    return sd_event_add_time(event, &timer->source, CLOCK_MONOTONIC, UINT64_MAX, 1, on_due, timer);
}

void timer_clear(Timer *timer) {
    timer->source = sd_event_source_disable_unref(timer->source);
}

void timer_set(Timer *timer, Usec due) {
    if (due == timer->due)
        return;
    timer->due = due;
    sd_event_source_set_time(timer->source, (uint64_t)due);
    sd_event_source_set_enabled(timer->source, due == NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

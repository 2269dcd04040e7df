/* Calls malloc_trim() after a burst of events. The events are counted so that an idle daemon sets no
 * timer. */
#include "manager/trim.h"

#include <malloc.h>

constexpr unsigned TRIM_AFTER_EVENTS = 100;
constexpr Usec TRIM_DELAY = 2 * SECOND;

static void trim(Timer *timer) {
    malloc_trim(0);
    container_of(timer, Trimmer, timer)->events = 0;
}

int trimmer_init(Trimmer *trimmer, sd_event *event) {
    return timer_init(&trimmer->timer, event, trim);
}

void trimmer_note_event(Trimmer *trimmer, Usec now) {
    if (++trimmer->events == TRIM_AFTER_EVENTS)
        timer_set(&trimmer->timer, now + TRIM_DELAY);
}

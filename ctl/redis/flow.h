/* Flow control: how many entries a machine takes. It takes one for each free worker, and prefetches more
 * only while jobs finish quickly. An entry that waits for a retry does not occupy a worker. */
#pragma once

#include "base/units.h"

typedef struct FlowControl {
    int64_t workers; /* places for a job, less those that other clients' jobs have */
    int64_t held, prefetch;
    int64_t backing_off; /* held entries that were waiting for a retry at the last poll */
    Usec backoff, paused_until;
} FlowControl;

/* Returns how many entries to take now. */
int64_t flow_room(const FlowControl *flow, Usec now);

/* Records that `count` entries finished, `age` after they were taken. */
void flow_note_finished(FlowControl *flow, int64_t count, Usec age);

/* Records that the pool did not start entries that it seemed to have room for. The feeder then backs off. */
void flow_note_given_back(FlowControl *flow, Usec now);

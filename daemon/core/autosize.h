/* Connects each pool to its sizer (core/sizer.h): tells it the demand and the limits, and takes its size. A
 * pool of a fixed size is measured in the same way, and gets advice. */
#pragma once

#include "core/model.h"

/* Call this after every event. Both of these return whether the pool's size has changed, and then the
 * scheduler needs a tick. */
bool autosize_observe(const Scheduler *scheduler, Pool *pool);
bool autosize_decide(Scheduler *scheduler, Pool *pool, MachineLoad load);

/* When autosize_observe() has to be called even if nothing happens, or NEVER. */
Usec autosize_due(const Pool *pool);

/* How often the pool wants the samples below, each time followed by autosize_decide(); or NEVER. */
Usec autosize_interval(const Pool *pool);

/* Samples: what all the pool's workers hold and the largest peak of one, and a handler's CPU time over some
 * time. */
void autosize_note_memory(Pool *pool, int64_t held, int64_t peak);
void autosize_note_handler(const Scheduler *scheduler, Pool *pool, Usec time, Usec cpu_time);

Advice autosize_advise(const Scheduler *scheduler, const Pool *pool);

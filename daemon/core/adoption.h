/* A command that the last daemon has started, and that is still running. It keeps its place, its slots and
 * its deadlines, even where the settings would no longer give it those. */
#pragma once

#include "core/model.h"

typedef struct AdoptedAttempt {
    Usec ran;
    Usec own_timeout, timeout, stall_timeout;
    const Words *grants; /* from grants_to_words() */
    bool is_paused;
    bool is_last; /* its batch has halted, so it is not tried again */
} AdoptedAttempt;

/* Puts a queued job on a new worker, which is ready at once. No action follows: the caller starts the
 * worker's thread, and later reports the end of the attempt as usual. It has to be called before the first
 * tick. */
Attempt *scheduler_adopt_job(Scheduler *scheduler, Job *job, const AdoptedAttempt *adopted);

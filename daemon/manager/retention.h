/* Enforces keep and keep_max. Each round finds the jobs that are past them, and has a cleaner delete those.
 *
 * No counts are kept between rounds, so a round can be a long search. To bound the cost, the rest after a
 * round is twenty times as long as its search took. */
#pragma once

#include "core/scheduler.h"
#include "manager/cleaner.h"
#include "manager/timer.h"
#include "store/expiry.h"

typedef struct Retention {
    const Scheduler *scheduler;
    Timer timer;
    Usec due_by_age, due_by_count, rests_until;
    Usec shrinks_after;
    Usec began; /* 0 between rounds */
    FindExpired find;
    Cleaner cleaner;
} Retention;

int retention_init(Retention *retention, sd_event *event, const Scheduler *scheduler,
                   const CleanerContext *context);

/* Plans a round after `delay`. It is called at start-up, and when the settings have changed. */
void retention_review(Retention *retention, Usec delay);

/* Plans a round for when a job that has just ended in this state may expire. */
void retention_note_ending(Retention *retention, const Pool *pool, JobState state);

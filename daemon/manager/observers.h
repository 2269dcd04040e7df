/* Tells the calls that follow a job or a batch that there is something new to read from the store. */
#pragma once

#include "core/record.h"

typedef struct Observer {
    ListNode node;
    BatchId batch;                             /* or 0 */
    JobId job;                                 /* or 0 */
    void (*notify)(struct Observer *observer); /* may remove this observer, and no other */

    /* May be NULL. It is told how long each attempt at a command of the batch took, before `notify`. */
    void (*note_run)(struct Observer *observer, JobId job, Usec duration);
} Observer;

typedef struct Observers {
    List list;
} Observers;

/* Notifies the observers of that batch and of those jobs. With neither, it notifies every observer. */
void observers_tell(const Observers *observers, BatchId batch, IdRange jobs);

void observers_tell_run(const Observers *observers, BatchId batch, JobId job, Usec duration);
void observers_tell_jobs(const Observers *observers, const IdSet *jobs);

static inline void observers_tell_all(const Observers *observers) {
    observers_tell(observers, 0, (IdRange){});
}

/* Telling the calls that follow jobs when the store has news. */
#pragma once

#include "core/record.h"

typedef struct Manager Manager;

/* In the manager's `observers`. */
typedef struct Observer {
    ListNode node;
    BatchId batch;
    JobId job;
    void (*notify)(struct Observer *observer); /* it may remove itself from `observers`, and no other */
} Observer;

/* With neither a batch nor jobs it notifies every observer. */
void observers_tell(Manager *manager, BatchId batch, IdRange jobs);

static inline void observers_tell_all(Manager *manager) {
    observers_tell(manager, 0, (IdRange){0});
}

/* The batches that are still getting items. After a restart, their feeders have a while to come back. */
#pragma once

#include "manager/manager.h"

/* What clients get for finding a daemon that has restarted. */
#define RECONNECT_GRACE (3 * SECOND)

/* In the manager's `open_inputs`. */
typedef struct OpenInput {
    ListNode node;
    BatchId batch;
    JobId waiter; /* a running job that has added all of the batch's jobs and waits for them, or 0 */
    void (*cancel)(struct OpenInput *open_input);
} OpenInput;

OpenInput *open_inputs_find(const Manager *manager, BatchId batch);
void open_inputs_cancel(Manager *manager, BatchId batch);

/* Cuts short the batches whose feeders have not come back. Returns when to call again. */
Usec open_inputs_expire(Manager *manager);

/* What the daemon reads from the store as it starts, before the store's threads do. */
#pragma once

#include "base/words.h"
#include "store/pins.h"
#include "store/usage.h"
#include "store/writes.h"

typedef struct UnfinishedSpan {
    IdRange ids;
    JobState state;
    int32_t priority;
    int attempts, tries, crashes;
    Usec submitted, due;
    StopRequest stop_request;
    BatchId batch;
    uid_t user;
    BatchMode mode;
    JobKind kind;
    bool halts;

    /* These last only as long as the call. */
    const char *pool;
    Words needs;
    Batch *whole; /* NULL unless it runs, has been in a crash, or depends on other jobs */
} UnfinishedSpan;

typedef struct Recovery {
    void (*found_span)(struct Recovery *recovery, const UnfinishedSpan *span);
    void (*found_pool)(struct Recovery *recovery, const PoolChanges *changes);
    void (*found_usage)(struct Recovery *recovery, Usage usage);

    /* It takes the pin, and a pidfd for its process, which is -1 if that is gone. */
    void (*found_pin)(struct Recovery *recovery, StoredPin pin, int pidfd);

    Usec interrupted_since;

    int64_t crashes; /* of the daemon, since it last stopped cleanly */
    JobId last_job;
    BatchId last_batch;
    IdSet interrupted;
    IdSet open_batches;
} Recovery;

/* Logs what goes wrong. */
int store_recover(Store *store, Recovery *recovery);

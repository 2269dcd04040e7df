/* What the daemon reads from the store at start-up. This runs on the main thread, before the store's
 * threads start. */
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
    Usec submitted;
    Due due;
    bool is_paused;
    int64_t edit;
    StopRequest stop_request;
    BatchId batch;
    uid_t user;
    BatchMode mode;
    JobKind kind;
    bool halts;
    int max_running;

    /* These are valid only during the call of found_span(). */
    const char *pool, *group;
    Words needs;
    const char *item; /* of a running job of a map, or NULL */
    int64_t position; /* set with `item` */
    Batch *whole;     /* NULL unless the span is running, has been in a crash, or depends on other jobs */
} UnfinishedSpan;

typedef struct Recovery {
    void (*found_span)(struct Recovery *recovery, const UnfinishedSpan *span);
    void (*found_pool)(struct Recovery *recovery, const PoolChanges *changes);
    void (*found_start)(struct Recovery *recovery, const char *pool, Usec time); /* see store/rates.h */
    void (*found_usage)(struct Recovery *recovery, Usage usage);

    /* The callback takes ownership of the pin and of a pidfd for its process. The pidfd is -1 if the
     * process is gone. */
    void (*found_pin)(struct Recovery *recovery, StoredPin pin, int pidfd);

    /* Jobs that have failed or timed out since `failed_since`, in the order of their ends. */
    void (*found_failures)(struct Recovery *recovery, uid_t owner, const char *pool, IdRange jobs,
                           Usec ended);

    Usec interrupted_since, failed_since;

    int64_t crashes; /* of the daemon, since it last stopped cleanly */
    JobId last_job;
    BatchId last_batch;
    IdSet interrupted;
    IdSet open_batches;
} Recovery;

/* Logs what goes wrong. */
int store_recover(Store *store, Recovery *recovery);

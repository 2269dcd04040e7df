/* How a payload gets from the store to its handler, and its result back to the store.
 *
 * A payload is written to the store with its submission (store/writes.c), and is not kept in memory. Shortly
 * before it is needed, it is read into its pool's cache along with the next few thousand. From there it goes
 * to a worker, which writes it to the handler (exec/channel.c). That of a Run may go into the cache at once
 * (manager/early_start.h).
 *
 * A payload's start is not stored, since a crash only queues it again. The exception is in core/suspect.h. */
#pragma once

#include "manager/execution.h"
#include "store/chunks.h"

extern const ExecutionKind payload_execution;

typedef struct PayloadCache {
    Tree chunks;
    int64_t count;
    size_t bytes;
    int64_t look_ahead_below; /* the count at which it is worth looking for more */
    bool loading;
    bool load_is_stale; /* jobs have been edited since it was asked for */
    LoadChunks load;
} PayloadCache;

void payload_cache_init(PayloadCache *cache);
void payload_cache_add(PayloadCache *cache, Chunk *chunk);
void payload_cache_clear(PayloadCache *cache);

/* Drops what the caches have of jobs that are being edited, since their options come with their payloads. */
void payload_caches_forget(const Scheduler *scheduler, IdRange jobs);

/* Sends each handler the payloads that the scheduler has given it, and refills the caches. It is called just
 * before the loop sleeps, so that a worker gets all its new jobs at once. Returns whether it has reported
 * anything to the scheduler. */
bool deliver_payloads(Executor *executor);

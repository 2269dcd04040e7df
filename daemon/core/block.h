/* Why the next job of a subqueue cannot start. Dispatch and nested waits go by this, and `show` puts it in
 * words.
 */
#pragma once

#include "core/model.h"

/* In the order in which they are looked for. */
typedef enum BlockReason {
    BLOCK_NONE,

    /* These hold for a whole pool. */
    BLOCK_POOL_REMOVED,
    BLOCK_STOPPING,
    BLOCK_DISK_FULL,
    BLOCK_PAUSED,
    BLOCK_NO_WORKERS,

    BLOCK_WRONG_KIND, /* the pool has gained or lost its handler since the job was stored */
    BLOCK_ISOLATED,   /* see core/suspect.h */
    BLOCK_RESOURCE_TAKEN,
    BLOCK_POOL_BUSY,
    BLOCK_RESOURCE_CLAIMED, /* by a job whose turn comes first */
    BLOCK_YIELDING,         /* see core/yield.h */
    BLOCK_TOTAL_WORKERS,
    BLOCK_CANNOT_GROW,
} BlockReason;

typedef struct Block {
    BlockReason reason;
    const Resource *resource; /* that is taken or claimed */
    Usec until;               /* when it ends by itself; 0 if it takes an event to end it */
} Block;

BlockReason pool_block(const Scheduler *scheduler, const Pool *pool);

/* Claims are as the last dispatch left them. With a `parent`, it is about starting in that job's place. */
Block subqueue_block(const Scheduler *scheduler, const Subqueue *subqueue, const Attempt *parent);

/* Parts of that answer. The second is for a nested job. */
bool subqueue_sits_out(const Scheduler *scheduler, const Subqueue *subqueue);
bool pool_has_place_for_child(const Scheduler *scheduler, const Pool *pool, const Attempt *parent);

/* At max_total_workers, a spare worker is left idle for an earlier turn's sake, and then makes room. */
bool pool_gives_way(const Scheduler *scheduler, const Pool *pool);

#include "core/block.h"

BlockReason pool_block(const Scheduler *scheduler, const Pool *pool) {
    return !pool->configured            ? BLOCK_POOL_REMOVED
           : scheduler->stopping        ? BLOCK_STOPPING
           : scheduler->disk_is_full    ? BLOCK_DISK_FULL
           : pool->paused               ? BLOCK_PAUSED
           : pool_bounds(pool).max == 0 ? BLOCK_NO_WORKERS
                                        : BLOCK_NONE;
}

static bool is_isolated(const Scheduler *scheduler, const Lane *lane) {
    return lane->isolated && scheduler->isolated_running > 0;
}

static bool is_yielding(const Pool *pool) {
    return pool->defers && !pool_has_vacant_worker(pool);
}

bool lane_sits_out(const Scheduler *scheduler, const Lane *lane) {
    return !lane_suits_pool(lane) || is_isolated(scheduler, lane) || is_yielding(lane->share->pool);
}

bool pool_gives_way(const Scheduler *scheduler, const Pool *pool) {
    return scheduler->guest_starved || scheduler_is_over_cap(scheduler) ||
           (scheduler->job_starved && pool->size > pool_bounds(pool).min);
}

/* A guest never brings more than max_workers to work at once, but a job that still runs in a pool with none
 * can lend its own place. While the daemon drains, a running job's nested work is part of it. */
bool pool_has_place_for_guest(const Scheduler *scheduler, const Pool *pool, const Attempt *host) {
    bool own_pool = pool == host->worker->pool;
    int64_t others_at_work = pool->running - pool->lenders - (own_pool && host->waits.size == 0);

    if (host->guest || pool_stands_still(scheduler, pool) || scheduler->stop_deadline <= scheduler->now)
        return false;
    return others_at_work < MAX(pool_bounds(pool).max, own_pool);
}

/* What a guest need not wait for, since its host has had its turn already. */
static Block block_of_turns(const Scheduler *scheduler, const Lane *lane) {
    const Pool *pool = lane->share->pool;
    const Resource *claimed = lane_lacks(lane, SUPPLY_UNCLAIMED);

    if (pool_places_taken(pool) >= pool_bounds(pool).max)
        return (Block){BLOCK_POOL_BUSY};
    if (claimed)
        return (Block){BLOCK_RESOURCE_CLAIMED, claimed};
    return (Block){is_yielding(pool)                 ? BLOCK_YIELDING
                   : pool_gives_way(scheduler, pool) ? BLOCK_TOTAL_WORKERS
                                                     : BLOCK_NONE};
}

Block lane_block(const Scheduler *scheduler, const Lane *lane, const Attempt *host) {
    const Pool *pool = lane->share->pool;
    const Resource *taken = lane_lacks(lane, SUPPLY_FREE);
    Block block = {host ? BLOCK_NONE : pool_block(scheduler, pool)};

    if (block.reason)
        return block;
    if (!lane_suits_pool(lane))
        return (Block){BLOCK_WRONG_KIND};
    if (!host && is_isolated(scheduler, lane))
        return (Block){BLOCK_ISOLATED};
    if (taken)
        return (Block){BLOCK_RESOURCE_TAKEN, taken};
    if (host && !pool_has_place_for_guest(scheduler, pool, host))
        return (Block){BLOCK_POOL_BUSY};
    if (!host)
        block = block_of_turns(scheduler, lane);
    if (block.reason || pool_can_supply_worker(scheduler, pool))
        return block;
    if (scheduler->worker_count >= scheduler->max_total_workers)
        return (Block){BLOCK_TOTAL_WORKERS};
    return (Block){BLOCK_CANNOT_GROW, .until = pool->grow_after > scheduler->now ? pool->grow_after : 0};
}

/* The payloads of a pool's next jobs, fetched from the store shortly before they are needed. */
#pragma once

#include "exec/assignment.h"
#include "manager/manager.h"
#include "store/payloads.h"

typedef struct PayloadCache {
    Tree chunks;
    int64_t count;
    size_t bytes;
    bool loading;
    LoadChunks load;
} PayloadCache;

void payload_cache_init(PayloadCache *payload_cache);
void payload_cache_clear(PayloadCache *payload_cache);

/* Gives the assignment its payload, its batch and the number of its attempt, if they are in stock. */
bool payload_cache_take(PayloadCache *payload_cache, Assignment *assignment);

/* Asks for a payload that is missing, with the next payload_cache_replenish(). */
void payload_cache_want(PayloadCache *payload_cache, JobId id);

/* Fetches what is wanted and what will be, unless it is fetching already. */
void payload_cache_replenish(PayloadCache *payload_cache, Manager *manager, const Pool *pool);

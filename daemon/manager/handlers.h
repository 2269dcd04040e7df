/* What the manager keeps for a pool that has had a handler: how to start one, and how that has gone. */
#pragma once

#include "exec/worker.h"
#include "manager/payload_cache.h"

/* Someone who waits for a pool's handlers to be replaced. `failure` is NULL if they were. */
typedef struct RestartRequest {
    ListNode node;
    int64_t count; /* of the old ones */
    void (*done)(struct RestartRequest *request, const char *failure);
} RestartRequest;

struct HandlerPool {
    Program program; /* it stays when the pool leaves the file */
    LogLimit log_limit;
    PayloadCache payload_cache;
    List restarts;

    /* Of the last handler that did not start. */
    char *failure, *last_words;
    Usec failed_at;
};

/* After the settings have changed from `old`, which is NULL at start-up. */
void handlers_follow_file(Manager *manager, const Settings *old);
void handlers_free(Manager *manager);

HandlerSpec handlers_spec(const Manager *manager, const Worker *worker);
void handlers_restart(Manager *manager, Pool *pool, RestartRequest *request);

/* A worker is about to be gone, and its handler ended so. */
void handlers_note_end(Manager *manager, const Worker *worker, const Outcome *ending);

/* Answers the requests that are fulfilled. */
void handlers_settle_restarts(const Pool *pool);

/* What is kept for a pool that has had a handler: how to start one, and how the last starts have gone. */
#pragma once

#include "config/config.h"
#include "manager/payloads.h"

/* Someone who waits for a pool's handlers to be replaced. */
typedef struct RestartRequest {
    ListNode node;
    int64_t count;                                                     /* of the old handlers */
    void (*done)(struct RestartRequest *request, const char *failure); /* `failure` is NULL if they were */
} RestartRequest;

struct HandlerPool {
    Program program; /* it stays when the pool leaves the file */
    LogLimit log_limit;
    PayloadCache payload_cache;
    List restarts;

    /* Why the last handler that failed to start did so, and the last lines that it printed. */
    char *failure, *last_words;
    Usec failed_at;
};

/* Applies new settings, and begins to replace the handlers that they change. `old` is NULL at start-up. */
void handlers_follow_file(Scheduler *scheduler, const Settings *old, const Settings *new);
void handlers_free(Scheduler *scheduler);

/* What a new worker's handler is to be started with. */
TaskSpec handlers_spec(const Executor *executor, const Worker *worker);

void handlers_restart(Scheduler *scheduler, Pool *pool, RestartRequest *request);

/* Answers the restart requests that are fulfilled. */
void handlers_answer_restarts(const Scheduler *scheduler);

/* Logs and remembers why the handler of a worker that is about to be gone has ended. */
void handlers_note_end(const Scheduler *scheduler, const Worker *worker, const Outcome *ending,
                       LogLimit *limit);

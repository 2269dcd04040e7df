/* `wpd-redis map`: the route of a map that leads to a stream. */
#pragma once

#include <pthread.h>

#include "base/tree.h"
#include "map/map.h"
#include "redis/link.h"

/* Entries that were added together. Their ids have one time, and consecutive sequence numbers. */
typedef struct Run {
    TreeNode by_id;
    uint64_t time, sequence;
    int64_t position, size, unanswered;
} Run;

typedef struct Producer {
    Map map;
    const Server *server;
    char *receipt; /* the key of what it added last */
    ItemForm form;
    char *cursor; /* the last result that was read */
    Link link;    /* the feeder's */

    /* It is held while entries are added, so that no result is read before its entry is known. */
    pthread_mutex_t lock;
    pthread_cond_t progressed;
    Tree runs; /* that have unanswered entries */
    int64_t unanswered;
    bool is_backed_up; /* with results that wait for their turn */
    bool is_closed, found_it_full;
} Producer;

/* Opens the link again if need be, for as long as wpctl would wait for a daemon. */
redisReply *producer_call(Link *link, const Request *request);

/* The start of a call about these entries. */
Request run_request(const Link *link, const char *operation, const Run *run);
Run run_at(const char *id);

int64_t producer_cancel(Map *map);
void producer_collect(Map *map);

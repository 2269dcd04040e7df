/* The state of `wpd-redis map`, which sends a map's items to a stream instead of the daemon. */
#pragma once

#include <pthread.h>

#include "base/tree.h"
#include "map/map.h"
#include "redis/link.h"

/* Entries that were added together. Their ids have one time, and consecutive sequence numbers. */
typedef struct EntryRange {
    TreeNode by_id;
    uint64_t time, sequence;
    int64_t position, size, unanswered;
} EntryRange;

typedef struct Producer {
    Map map;
    const Server *server;
    char *dedup_key; /* the Redis key that records the last range added */
    ItemForm form;
    char *shared_fields; /* of all its entries, as a JSON object */
    char *cursor;        /* the last result that was read */
    Link link;           /* used by the thread that adds entries */

    /* The lock is held while entries are added, so that no result is read before its entry is known. */
    pthread_mutex_t lock;
    pthread_cond_t progressed;
    Tree ranges; /* that have unanswered entries */
    int64_t unanswered;
    bool is_backed_up; /* too many results are held for -k */
    bool is_closed, found_it_full;
} Producer;

/* Makes a call. If the link has closed, it reconnects for as long as wpctl would wait for a daemon. */
redisReply *producer_call(Link *link, const Request *request);

/* Begins a script call about this range of entries. */
Request range_request(const Link *link, const char *operation, const EntryRange *range);
EntryRange range_at(const char *id);

int64_t producer_cancel(Map *map);
void producer_collect(Map *map);

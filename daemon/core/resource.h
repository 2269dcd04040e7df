/* A resource is a set of slots, such as GPUs, that jobs and handlers take while they run. A job gets all
 * that it needs at once or nothing, so two jobs cannot each hold a part and wait for the rest. */
#pragma once

#include "base/list.h"
#include "base/words.h"
#include "core/settings.h"

typedef struct Subqueue Subqueue;
typedef struct Pool Pool;
typedef struct Scheduler Scheduler;
typedef struct User User;

typedef struct Slot {
    char *name;
    bool taken;
} Slot;

typedef struct Resource {
    ListNode in_scheduler;
    char *name, *variable;
    int64_t size; /* 0 if the file does not have it */
    Slot *slots;  /* `size` of them, or NULL if no job is told which it has */
    int64_t taken;
    int64_t claimed;           /* by jobs that wait ahead, as of the last dispatch */
    int64_t taken_at_dispatch; /* `taken` at the last dispatch, so that the next sees a change */
    int64_t held_by_waiters, held_by_waiting_handlers; /* working counts of core/deadlock.c */
} Resource;

typedef struct Need {
    Resource *resource;
    int64_t count;
} Need;

typedef struct Needs {
    Need *items;
    size_t count;
} Needs;

/* What a job holds of one resource. */
typedef struct Grant {
    ListNode node;
    User *user; /* NULL for a handler */
    Resource *resource;
    int64_t count;
    Words names;
} Grant;

/* Adds up words that need_parse() accepts. A resource that is not known is made, with no slots. */
Needs needs_from_words(Scheduler *scheduler, const Words *words);
int64_t needs_of(const Needs *needs, const Resource *resource);
Needs needs_copy(const Needs *needs);
bool needs_equal(const Needs *a, const Needs *b);
bool needs_are_free(const Needs *needs);
void needs_free(Needs *needs);

/* What a job in this subqueue takes: its own need or its pool's, whichever is more. A payload takes
 * nothing, unless a handler has to be started for it. */
int64_t subqueue_need(const Subqueue *subqueue, const Resource *resource);

/* The same if it has to get a new handler. */
int64_t subqueue_full_need(const Subqueue *subqueue, const Resource *resource);

/* Iterates over the resources that a job in this subqueue needs, each once. `*at` starts at 0. Returns a
 * Need of all zeros after the last. */
Need subqueue_next_need(const Subqueue *subqueue, size_t *at);

#define FOR_EACH_NEED(need, subqueue)                                                                        \
    for (size_t need##_at = 0, need##_once = 1; need##_once; need##_once = 0)                                \
        for (Need need; (need = subqueue_next_need(subqueue, &need##_at)).resource;)

static inline bool subqueue_has_needs(const Subqueue *subqueue) {
    return subqueue_next_need(subqueue, &(size_t){}).resource;
}

/* Whether the jobs of this subqueue take slots themselves, rather than through their workers. */
bool subqueue_takes_slots(const Subqueue *subqueue);

/* What the pool's `need` asks of a resource, for each job or for each worker. */
int64_t pool_need(const Pool *pool, const Resource *resource);

typedef enum Supply {
    SUPPLY_EXISTING,
    SUPPLY_FREE,
    SUPPLY_UNCLAIMED,
} Supply;

int64_t resource_supply(const Resource *resource, Supply supply);

/* The first resource of which that supply is too small for a job in this subqueue, or NULL. */
Resource *subqueue_lacks(const Subqueue *subqueue, Supply supply);

/* The first counts the slots that handlers within min_workers never give up. The second returns the first
 * resource of which those handlers leave too few for a job in this subqueue, or NULL. */
int64_t resource_kept(const Scheduler *scheduler, const Resource *resource);
Resource *subqueue_lacks_for_good(const Scheduler *scheduler, const Subqueue *subqueue);

/* Appends NAME=VALUE for each resource that has a variable. `grants` may be NULL. */
void resources_add_variables(const Scheduler *scheduler, const List *grants, Words *words);

/* Describes a job's grants so that a later daemon can restore them: each is NAME=COUNT, the names of the
 * slots, and an empty word. */
void grants_to_words(const List *grants, Words *words);

/* For the rest of the core. */
void grants_restore(Scheduler *scheduler, const Subqueue *subqueue, const Words *words, List *grants);
void resources_configure(Scheduler *scheduler, const Settings *settings);
void resources_free(Scheduler *scheduler);
void resources_claim(Scheduler *scheduler, const Subqueue *subqueue);
void pool_clear_needs(Pool *pool);
void grants_take_for_job(Scheduler *scheduler, const Subqueue *subqueue, List *grants);
void grants_take_for_worker(Scheduler *scheduler, const Pool *pool, List *grants);
void grants_return_jobs(List *grants); /* leaves those that the worker holds for life */
void grants_return(List *grants);
int64_t grants_count(const List *grants, const Resource *resource);

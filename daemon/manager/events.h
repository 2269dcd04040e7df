/* Telling subscribers what happens. One that falls behind loses events, and is told how many. */
#pragma once

#include "manager/manager.h"

typedef struct Event {
    const char *name; /* a constant */
    const Pool *pool; /* or NULL */
    IdRange jobs;     /* zeros for none */
    char worker[sizeof((Worker){0}.name)];
    Usec time;
} Event;

/* In the manager's `subscribers`. */
typedef struct Subscriber {
    ListNode node;
    const Pool *pool; /* NULL for all */
    ARRAY_OF(Event) events;
    int64_t lost;
    void (*notify)(struct Subscriber *subscriber); /* when the first is added */
} Subscriber;

void events_tell_jobs(Manager *manager, const char *name, const Pool *pool, IdRange jobs);
void events_tell_worker(Manager *manager, const char *name, const Worker *worker, JobId job);
void events_tell_pool(Manager *manager, const char *name, const Pool *pool);

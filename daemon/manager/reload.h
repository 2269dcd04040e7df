/* Applies an edited configuration, whole or not at all. The file is read on a thread of its own, because that
 * and looking up its users may block. */
#pragma once

#include "base/mailbox.h"
#include "config/config.h"
#include "manager/events.h"
#include "manager/instance.h"
#include "manager/retention.h"

/* Someone who has asked for a reload. `mistake` is NULL if it was applied. */
typedef struct ReloadRequest {
    ListNode node;
    void (*done)(struct ReloadRequest *request, const char *mistake, const Words *changes);
} ReloadRequest;

typedef struct Reloader {
    const Instance *instance; /* the thread reads its paths and its host, which never change */
    Config *config;           /* in force */
    Scheduler *scheduler;
    Store *store;
    Retention *retention;
    const Events *events;

    Mailbox finished; /* the thread wakes it */
    bool reading, again;
    List served, next; /* requests; one that comes while the file is being read needs another reading */
    char *last_mistake;

    /* Only the thread may touch these while `reading`. */
    pthread_t thread;
    bool required;
    Config read;
    char *mistake;
} Reloader;

/* Listens for SIGHUP and for its thread. The fields above `finished` have to be set. */
int reloader_init(Reloader *reloader, sd_event *event);

/* `request` may be NULL. */
void reload_begin(Reloader *reloader, ReloadRequest *request);

/* Applying an edited configuration, whole or not at all. A thread of its own reads the file. */
#pragma once

#include "base/mailbox.h"
#include "base/words.h"
#include "config/config.h"

typedef struct Manager Manager;

/* Someone who has asked for a reload. `mistake` is NULL if it was applied. */
typedef struct ReloadRequest {
    ListNode node;
    void (*done)(struct ReloadRequest *request, const char *mistake, const Words *changes);
} ReloadRequest;

typedef struct Reloader {
    Mailbox finished; /* is woken by the thread */
    bool reading, again;
    List served, next; /* requests; those that come during a reading need another */
    char *last_mistake;

    /* The thread's, while `reading`. */
    pthread_t thread;
    const char *path;
    bool required;
    const Host *host;
    Config read;
    char *mistake;
} Reloader;

/* `request` may be NULL. */
void reload_begin(Manager *manager, ReloadRequest *request);
void reload_finish(Manager *manager);

/* What the main thread knows of each user beside their jobs: their name, and their part of the disk.
 *
 * That part is what the store has counted, plus the room that outcomes on their way to the store have
 * reserved. */
#pragma once

#include "base/quota.h"
#include "config/config.h"
#include "manager/instance.h"
#include "store/usage.h"

/* How many bytes one user has in the store. */
typedef struct Storage {
    Quota *output;
    uint32_t output_index; /* its place in the table */
    int64_t commands;
} Storage;

/* It lasts as long as the daemon. */
typedef struct UserRecord {
    ListNode node;
    uid_t uid;
    char *name; /* NULL until the store's reader has looked it up */
    Storage storage;
} UserRecord;

typedef struct Users {
    const Instance *instance;
    const Config *config;
    List records;
} Users;

/* Finds the record or makes it, and applies user_storage_max as it is now. */
UserRecord *users_get(Users *users, uid_t uid);
void users_clear(Users *users);

/* Adds what a commit has changed, or at start-up what the store has counted. */
void users_add_usage(Users *users, Usage usage);

/* Commands and environments have a limit of their own, so that jobs still run when output is at its limit. */
int64_t storage_commands_max(const Storage *storage);

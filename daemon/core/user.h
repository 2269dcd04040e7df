/* What the daemon keeps for each user who has jobs. A User lasts as long as the scheduler. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "core/resource.h"

/* Bytes in the store. Workers reserve room for output as it comes, so those two fields are shared with them.
 */
typedef struct Storage {
    _Atomic int64_t output, output_max;
    int64_t commands;
} Storage;

struct User {
    ListNode in_scheduler;
    uid_t uid;
    char *name; /* NULL until it has been looked up */
    Needs held;
    int64_t last_grant; /* the number of the start that last gave it a resource */
    Storage storage;
};

/* Finds the user, or makes it. */
User *scheduler_user(Scheduler *scheduler, uid_t uid);
void users_free(Scheduler *scheduler);

/* Takes up to `wanted` bytes of the user's room for output, and returns how many there were. */
int64_t storage_take_output(Storage *storage, int64_t wanted);

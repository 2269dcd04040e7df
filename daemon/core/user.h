/* What the daemon keeps for each user who has jobs. A User lasts as long as the scheduler. */
#pragma once

#include <sys/types.h>

#include "base/tree.h"
#include "core/resource.h"

struct User {
    ListNode in_scheduler;
    uid_t uid;
    Needs held;
    Tree map_limits;    /* see core/map_limit.h */
    int64_t last_grant; /* the number of the start that last gave it a resource */
};

/* Finds the user, or makes it. */
User *scheduler_user(Scheduler *scheduler, uid_t uid);
void users_free(Scheduler *scheduler);

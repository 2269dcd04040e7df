/* Keeps the scheduler's list of users. */
#include "core/user.h"

#include "core/model.h"

User *scheduler_user(Scheduler *scheduler, uid_t uid) {
    LIST_FOR_EACH(User, user, &scheduler->users, in_scheduler)
        if (user->uid == uid)
            return user;

    User *user = NEW(User);
    user->uid = uid;
    list_append(&scheduler->users, &user->in_scheduler);
    return user;
}

void users_free(Scheduler *scheduler) {
    for (User *user; (user = LIST_POP(&scheduler->users, User, in_scheduler)); free(user))
        needs_free(&user->held);
}

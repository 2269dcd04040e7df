#include "core/user.h"

#include "core/scheduler.h"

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
    for (User *user; (user = LIST_POP(&scheduler->users, User, in_scheduler)); free(user)) {
        needs_free(&user->held);
        free(user->name);
    }
}

int64_t storage_take_output(Storage *storage, int64_t wanted) {
    int64_t used = storage->output, max = storage->output_max, taken = 0;

    do
        taken = MAX(MIN(wanted, max - used), 0);
    while (taken > 0 && !atomic_compare_exchange_weak(&storage->output, &used, used + taken));
    return taken;
}

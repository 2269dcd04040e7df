/* Keeps a record for each user, and works out their limits from user_storage_max. */
#include "manager/users.h"

static const int64_t COMMANDS_BUDGET_MIN = 64 * MIB;

static UserRecord *find_or_add(Users *users, uid_t uid) {
    LIST_FOR_EACH(UserRecord, user, &users->records, node)
        if (user->uid == uid)
            return user;

    UserRecord *user = NEW(UserRecord);
    user->uid = uid;
    list_append(&users->records, &user->node);
    return user;
}

UserRecord *users_get(Users *users, uid_t uid) {
    const Instance *instance = users->instance;
    UserRecord *user = find_or_add(users, uid);
    int64_t max = users->config->settings.user_storage_max;

    if (max == DERIVED)
        max = uid == instance->user || instance->disk_size == 0 ? UNLIMITED : instance->disk_size / 4;
    if (user->storage.output_max != max)
        user->storage.output_max = max;
    return user;
}

void users_clear(Users *users) {
    for (UserRecord *user; (user = LIST_POP(&users->records, UserRecord, node)); free(user))
        free(user->name);
}

void users_add_usage(Users *users, Usage usage) {
    Storage *storage = &find_or_add(users, usage.user)->storage;

    storage->output += usage.output;
    storage->commands += usage.commands;
}

int64_t storage_commands_max(const Storage *storage) {
    int64_t max = storage->output_max;

    return MAX(max, COMMANDS_BUDGET_MIN);
}

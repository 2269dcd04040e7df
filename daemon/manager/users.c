/* Keeps a record for each user, and works out their limits from user_storage_max. */
#include "manager/users.h"

constexpr int64_t COMMANDS_BUDGET_MIN = 64 * MIB;

static UserRecord *find_or_add(Users *users, uid_t uid) {
    LIST_FOR_EACH(UserRecord, user, &users->records, node)
        if (user->uid == uid)
            return user;

    UserRecord *user = NEW(UserRecord);
    user->uid = uid;
    /* Users beyond the size of the table share its last place. */
    user->storage.output_index = (uint32_t)MIN(users->records.size, QUOTA_TABLE_SIZE - 1);
    user->storage.output = &users->instance->quotas[user->storage.output_index];
    list_append(&users->records, &user->node);
    return user;
}

UserRecord *users_get(Users *users, uid_t uid) {
    const Instance *instance = users->instance;
    UserRecord *user = find_or_add(users, uid);
    int64_t max = users->config->settings.user_storage_max;

    if (max == DERIVED)
        max = uid == instance->user || instance->disk_size == 0 ? UNLIMITED : instance->disk_size / 4;
    if (user->storage.output->max != max)
        user->storage.output->max = max;
    return user;
}

void users_clear(Users *users) {
    for (UserRecord *user; (user = LIST_POP(&users->records, UserRecord, node)); free(user))
        free(user->name);
}

void users_add_usage(Users *users, Usage usage) {
    Storage *storage = &find_or_add(users, usage.user)->storage;

    storage->output->used += usage.output;
    storage->commands += usage.commands;
}

int64_t storage_commands_max(const Storage *storage) {
    int64_t max = storage->output->max;

    return MAX(max, COMMANDS_BUDGET_MIN);
}

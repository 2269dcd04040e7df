#include "manager/user_storage.h"

#include "store/usage.h"
#include "store/writes.h"

static const int64_t COMMANDS_BUDGET_MIN = 64 * MIB;

Storage *storage_of(Manager *manager, User *user) {
    const Instance *instance = manager->instance;
    int64_t max = manager->config->settings.user_storage_max;

    if (max == DERIVED)
        max = user->uid == instance->user || instance->disk_size == 0 ? UNLIMITED : instance->disk_size / 4;
    user->storage.output_max = max;
    return &user->storage;
}

int64_t storage_commands_max(const Storage *storage) {
    int64_t max = storage->output_max;

    return MAX(max, COMMANDS_BUDGET_MIN);
}

void storage_follow_store(Manager *manager, const UsageArray *changes) {
    ARRAY_FOR_EACH(change, changes) {
        Storage *storage = &scheduler_user(&manager->scheduler, change->user)->storage;
        storage->output += change->output;
        storage->commands += change->commands;
    }
}

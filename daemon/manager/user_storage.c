#include "manager/user_storage.h"

#include "store/writes.h"

static const int64_t UNSAVED_MAX = MIB, COMMANDS_BUDGET_MIN = 64 * MIB;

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

static void on_saved(StoreRequest *request) {
    free(OWNER(request, SaveUsage, request));
}

static void save_if_above(Manager *manager, User *user, int64_t unsaved) {
    Usage usage = {user->uid, user->storage.output, user->storage.commands};

    if (llabs(usage.output + usage.commands - user->storage.saved) <= unsaved)
        return;
    SaveUsage *save = NEW(SaveUsage);
    save->usage = usage;
    user->storage.saved = usage.output + usage.commands;
    store_save_usage(manager->store, save, on_saved);
}

void storage_save_if_changed(Manager *manager, User *user) {
    save_if_above(manager, user, UNSAVED_MAX);
}

/* The counts are only roughly right, so they could fall below nothing. */
void storage_give_back(Manager *manager, Usage freed) {
    User *user = scheduler_user(&manager->scheduler, freed.user);
    int64_t output = user->storage.output;

    user->storage.output -= MIN(freed.output, output);
    user->storage.commands -= MIN(freed.commands, user->storage.commands);
    storage_save_if_changed(manager, user);
}

void storage_save_all(Manager *manager) {
    LIST_FOR_EACH(User, user, &manager->scheduler.users, in_scheduler)
        save_if_above(manager, user, 0);
}

#include "manager/open_inputs.h"

#include "manager/endings.h"

OpenInput *open_inputs_find(const Manager *manager, BatchId batch) {
    LIST_FOR_EACH(OpenInput, open_input, &manager->open_inputs, node)
        if (open_input->batch == batch)
            return open_input;
    return NULL;
}

void open_inputs_cancel(Manager *manager, BatchId batch) {
    OpenInput *open_input = open_inputs_find(manager, batch);

    if (open_input)
        open_input->cancel(open_input);
    else
        endings_close_input(manager, batch, INPUT_CANCELLED);
}

Usec open_inputs_expire(Manager *manager) {
    if (manager->orphaned_batches.size == 0)
        return NEVER;
    if (manager->scheduler.now < manager->up_since + RECONNECT_GRACE)
        return manager->up_since + RECONNECT_GRACE;
    FOR_EACH_ID(batch, &manager->orphaned_batches)
        endings_close_input(manager, batch, INPUT_CUT_SHORT);
    idset_free(&manager->orphaned_batches);
    return NEVER;
}

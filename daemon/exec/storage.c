/* Reserves room without a lock, so that a worker never waits for another. */
#include "exec/storage.h"

int64_t storage_take_output(Storage *storage, int64_t wanted) {
    int64_t used = storage->output, max = storage->output_max, taken = 0;

    do
        taken = MAX(MIN(wanted, max - used), 0);
    while (taken > 0 && !atomic_compare_exchange_weak(&storage->output, &used, used + taken));
    return taken;
}

/* Makes and maps the table, and reserves room in it. */
#include "base/quota.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"

constexpr size_t TABLE_BYTES = QUOTA_TABLE_SIZE * sizeof(Quota);

int quota_table_create() {
    AUTO_CLOSE int table = memfd_create("quotas", MFD_CLOEXEC);

    return table < 0 || ftruncate(table, (off_t)TABLE_BYTES) < 0 ? -errno : take_fd(&table);
}

Quota *quota_table_map(int table) {
    Quota *quotas = mmap(nullptr, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, table, 0);

    return quotas == MAP_FAILED ? nullptr : quotas;
}

void quota_table_unmap(Quota **table) {
    if (*table)
        munmap(TAKE(*table), TABLE_BYTES);
}

int64_t quota_take(Quota *quota, int64_t wanted) {
    int64_t used = quota->used, max = quota->max, taken = 0;

    do
        taken = MAX(MIN(wanted, max - used), 0);
    while (taken > 0 && !atomic_compare_exchange_weak(&quota->used, &used, used + taken));
    return taken;
}

/* How many bytes of output each user has, and may have.
 *
 * The counts are in a table in shared memory, so that the daemon and all runners reserve room from the same
 * count, without a lock or a message. Runners that have outlived their daemon go on sharing its table. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

typedef struct Quota {
    _Atomic int64_t used, max;
} Quota;

enum {
    QUOTA_TABLE_SIZE = 1 << 16 /* only the part that is used takes memory */
};

/* Returns the descriptor of a new table, or a negative errno. */
int quota_table_create();
Quota *quota_table_map(int table); /* NULL, with errno set, if it cannot */
void quota_table_unmap(Quota **table);

/* Takes up to `wanted` bytes, and returns how many there were. */
int64_t quota_take(Quota *quota, int64_t wanted);

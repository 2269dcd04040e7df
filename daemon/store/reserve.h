/* Disk space that is set aside, so that outcomes, `cancel` and `clean` can still be committed when the
 * disk is full.
 *
 * The reserve is a file of allocated blocks, which is truncated a piece at a time to release them. Once
 * the store's threads run, only the writer uses it. */
#pragma once

#include "store/database.h"

typedef struct Reserve {
    int file;
    int64_t size, wanted;
    int64_t available; /* on the disk, at the last look; 0 if that is not known */
} Reserve;

/* If the file cannot be opened, the store works without a reserve. */
Reserve reserve_open(const char *database_path);

/* Refills the reserve if possible. Returns whether the disk also has room for new jobs. */
bool reserve_tend(Reserve *reserve, Database *db);

void reserve_spend(Reserve *reserve);

static inline bool reserve_is_low(const Reserve *reserve) {
    return reserve->size <= reserve->wanted / 2;
}

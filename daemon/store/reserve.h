/* Room on the disk that is kept for when it is full: for outcomes, and for `cancel` and `clean`.
 *
 * It is a file of allocated blocks, which is cut short a piece at a time. */
#pragma once

#include "store/database.h"

typedef struct Reserve {
    int file;
    int64_t size, wanted;
    int64_t available; /* on the disk, at the last look; 0 if that is not known */
} Reserve;

/* If that fails there is no reserve. */
Reserve reserve_open(const char *database_path);

/* Fills it up if it can. Returns whether there is room for new jobs beside it. */
bool reserve_tend(Reserve *reserve, Database *db);

void reserve_spend(Reserve *reserve);

static inline bool reserve_is_low(const Reserve *reserve) {
    return reserve->size <= reserve->wanted / 2;
}

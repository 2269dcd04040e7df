/* Grows and shrinks the reserve file, and decides whether the disk counts as full. */
#include "store/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"

/* The reserve and the free space required beside it add up to less than what job output must leave free
 * (runner/capture.c). So output alone never stops jobs from being accepted. */
constexpr int64_t RESERVE_MAX = 16 * MIB;
constexpr int64_t PARTS_OF_A_SMALL_DISK = 32;
constexpr int64_t PIECE = 256 * KIB;

Reserve reserve_open(const char *database_path) {
    AUTO_FREE char *path = xasprintf("%s-reserve", database_path);
    int file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

    return (Reserve){file, MAX(lseek(file, 0, SEEK_END), 0), RESERVE_MAX};
}

static void resize(Reserve *reserve, int64_t size) {
    reserve->size = ftruncate(reserve->file, size) == 0 ? size : 0;
}

bool reserve_tend(Reserve *reserve, Database *db) {
    DiskSpace disk;

    if (disk_space(reserve->file, &disk) < 0)
        return true;
    reserve->available = disk.available;
    int64_t wanted = reserve->wanted = MIN(RESERVE_MAX, disk.size / PARTS_OF_A_SMALL_DISK);
    int64_t room = disk.available - (wanted - MIN(reserve->size, wanted));

    /* The database uses its free pages again, but its log needs some real room too. */
    if (room < wanted)
        return disk.available >= wanted / 4 &&
               room + db_integer(db, "PRAGMA freelist_count") * db_integer(db, "PRAGMA page_size") >= wanted;
    if (reserve->size >= wanted)
        return true;

    /* A quota does not show in the free space, so twice the size is allocated, to test that there is room
     * beside the reserve. */
    int error = posix_fallocate(reserve->file, 0, 2 * wanted);
    bool is_refused = error == EDQUOT || error == ENOSPC;
    resize(reserve, error ? reserve->size : wanted);
    return !is_refused;
}

void reserve_spend(Reserve *reserve) {
    resize(reserve, MAX(reserve->size - PIECE, 0));
}

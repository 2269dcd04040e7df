/* Helpers for files, descriptors and Unix sockets. Functions that can fail return a negative errno. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

#define AUTO_CLOSE CLEANUP(close_fd)

/* Closes the descriptor if it is open, and sets `*fd` to -1. */
void close_fd(int *fd);

static inline int take_fd(int *fd) {
    int taken = *fd;

    *fd = -1;
    return taken;
}

/* Opens /dev/null in place of any standard stream that is closed, so that a file opened later cannot take its
 * number. It is opened read-only, so writing to such a stream still fails. */
void fill_standard_streams();

int write_all(int fd, const void *data, size_t size);
ssize_t read_some(int fd, Buffer *into, size_t size);
int read_to_end(int fd, size_t limit, Buffer *into); /* returns -EFBIG if `limit` is exceeded */
int read_file_at(int directory, const char *path, size_t limit, Buffer *into);
int make_directories(const char *path, mode_t mode);

/* Descriptors that travel with a message. */
typedef struct FdList {
    int fds[5];
    size_t count;
} FdList;

void fdlist_close(FdList *list);

/* `fds` may be NULL. The descriptors are sent with the first byte, and stay open in this process. */
ssize_t send_some(int socket, const void *data, size_t size, const FdList *fds);
int send_all(int socket, const void *data, size_t size, const FdList *fds);

/* Descriptors that arrive are added to `fds`. If `fds` is full or NULL, they are discarded. */
ssize_t receive_some(int socket, void *data, size_t size, FdList *fds);
int receive_all(int socket, void *data, size_t size, FdList *fds); /* -EPIPE at the end of input */

/* The path may be longer than a socket address holds. */
int unix_bind(int socket, const char *path);
int unix_connect(int socket, const char *path);

/* Writes a value to a kernel file, such as a cgroup's, in a single write(). Unlike write_all(), it returns
 * -EAGAIN instead of waiting. */
int write_setting_at(int directory, const char *name, const char *format, ...) PRINTF_LIKE(3);

typedef struct DiskSpace {
    int64_t size, available;
} DiskSpace;

/* Measures the file system that holds `fd`. Returns -ENODATA if the file system reports no size. */
int disk_space(int fd, DiskSpace *space);

/* How much of a disk of this size the output of jobs leaves free, so that the store can still be written. */
static inline int64_t disk_left_free(int64_t size) {
    return MIN(256 * MIB, size / 8);
}

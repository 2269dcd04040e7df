/* Files, descriptors and Unix sockets. Failures are negative errno values. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

#define AUTO_CLOSE CLEANUP(close_fd)

/* Closes the descriptor if it is open, and leaves -1. */
void close_fd(int *fd);

static inline int take_fd(int *fd) {
    int taken = *fd;

    *fd = -1;
    return taken;
}

/* Keeps later files from becoming a standard stream that the caller had closed. Writing to it still fails. */
void fill_standard_streams(void);

int write_all(int fd, const void *data, size_t size);
ssize_t read_some(int fd, Buffer *into, size_t size);
int read_to_end(int fd, size_t limit, Buffer *into); /* -EFBIG past the limit */
int read_file_at(int directory, const char *path, size_t limit, Buffer *into);
int make_directories(const char *path, mode_t mode);

/* Descriptors that travel with a message. */
typedef struct FdList {
    int fds[5];
    size_t count;
} FdList;

void fdlist_close(FdList *list);

/* `fds` may be NULL. They go with the first byte, and stay open here. */
ssize_t send_some(int socket, const void *data, size_t size, const FdList *fds);
int send_all(int socket, const void *data, size_t size, const FdList *fds);

/* Descriptors that arrive are added to `fds`, or closed if it is full. */
ssize_t receive_some(int socket, void *data, size_t size, FdList *fds);
int receive_all(int socket, void *data, size_t size, FdList *fds); /* -EPIPE at the end of input */

/* The path may be longer than a socket address holds. */
int unix_bind(int socket, const char *path);
int unix_connect(int socket, const char *path);

/* Writes once to one of the kernel's files. It does not wait if the answer is -EAGAIN. */
int write_setting_at(int directory, const char *name, const char *format, ...) PRINTF_LIKE(3);

typedef struct DiskSpace {
    int64_t size, available;
} DiskSpace;

/* Of the file system that holds the file. Returns -ENODATA if that has no size. */
int disk_space(int fd, DiskSpace *space);

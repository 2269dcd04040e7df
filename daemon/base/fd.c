/* Wrappers for the system calls on files and Unix sockets. */
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/discard.h"

/* The most descriptors that the kernel passes in one message. There is room to receive them all, because
 * any that did not fit would be closed by the receiving thread, and that can block. */
constexpr int KERNEL_FDS_MAX = 253;

typedef union FdControl {
    struct cmsghdr header;
    char space[CMSG_SPACE(KERNEL_FDS_MAX * sizeof(int))];
} FdControl;

void close_fd(int *fd) {
    if (*fd >= 0)
        close(take_fd(fd));
}

void fill_standard_streams() {
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            abort();
}

int write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

ssize_t read_some(int fd, Buffer *into, size_t size) {
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(into, size), size));

    if (got < 0)
        return -errno;
    buffer_resize(into, into->size + (size_t)got);
    return got;
}

int read_to_end(int fd, size_t limit, Buffer *into) {
    while (into->size <= limit) {
        ssize_t got = read_some(fd, into, MAX(4 * KIB, MIN(into->size, MIB)));
        if (got <= 0)
            return (int)got;
    }
    return -EFBIG;
}

int read_file_at(int directory, const char *path, size_t limit, Buffer *into) {
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd < 0 ? -errno : read_to_end(fd, limit, into);
}

int make_directories(const char *path, mode_t mode) {
    AUTO_FREE char *copy = xstrdup(path);
    const char *parent = dirname(copy);

    if (access(path, F_OK) == 0)
        return 0;
    if (errno != ENOENT || streq(parent, path))
        return -errno;
    int r = make_directories(parent, mode);
    if (r < 0)
        return r;
    if (mkdir(path, mode) < 0 && errno != EEXIST)
        return -errno;

    /* Flush the parent: files in the new directory survive a power cut only if its own entry does. */
    AUTO_CLOSE int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory >= 0 && fsync(directory) < 0 ? -errno : 0;
}

void fdlist_close(FdList *list) {
    while (list->count > 0)
        close_fd(&list->fds[--list->count]);
}

ssize_t send_some(int socket, const void *data, size_t size, const FdList *fds) {
    FdControl control = {.space = {}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};

    if (fds && fds->count > 0) {
        size_t length = fds->count * sizeof(int);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(length);
        memcpy(control.space + CMSG_LEN(0), fds->fds, length);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(length);
    }
    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
    return sent < 0 ? -errno : sent;
}

int send_all(int socket, const void *data, size_t size, const FdList *fds) {
    for (size_t done = 0; done < size;) {
        ssize_t sent = send_some(socket, (const char *)data + done, size - done, done == 0 ? fds : nullptr);
        if (sent < 0)
            return (int)sent;
        done += (size_t)sent;
    }
    return 0;
}

ssize_t receive_some(int socket, void *data, size_t size, FdList *fds) {
    FdControl control;
    struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};

    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (got < 0)
        return -errno;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_type != SCM_RIGHTS)
        return got;
    for (size_t at = CMSG_LEN(0); at < header->cmsg_len; at += sizeof(int)) {
        int fd = -1;
        memcpy(&fd, control.space + at, sizeof fd);
        if (fds && fds->count < COUNT_OF(fds->fds))
            fds->fds[fds->count++] = fd;
        else
            discard_fd(fd);
    }
    return got;
}

int receive_all(int socket, void *data, size_t size, FdList *fds) {
    for (size_t done = 0; done < size;) {
        ssize_t got = receive_some(socket, (char *)data + done, size - done, fds);
        if (got <= 0)
            return got < 0 ? (int)got : -EPIPE;
        done += (size_t)got;
    }
    return 0;
}

/* Fills in `address`. If the path is too long for it, opens the parent as `*directory` and names the socket
 * through /proc/self/fd. `*directory` must then stay open while the address is in use. */
static int unix_address(const char *path, struct sockaddr_un *address, int *directory) {
    const int room = sizeof address->sun_path;
    const char *name = strrchr(path, '/');

    address->sun_family = AF_UNIX;
    if (snprintf(address->sun_path, room, "%s", path) < room)
        return 0;
    if (!name)
        return -ENAMETOOLONG;
    AUTO_FREE char *parent = xasprintf("%.*s", (int)(name - path) + 1, path);
    *directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*directory < 0)
        return -errno;
    return snprintf(address->sun_path, room, "/proc/self/fd/%d%s", *directory, name) < room ? 0
                                                                                            : -ENAMETOOLONG;
}

int unix_bind(int socket, const char *path) {
    struct sockaddr_un address = {};
    AUTO_CLOSE int directory = -1;
    int r = unix_address(path, &address, &directory);

    return r == 0 && bind(socket, (struct sockaddr *)&address, sizeof address) < 0 ? -errno : r;
}

int unix_connect(int socket, const char *path) {
    struct sockaddr_un address = {};
    AUTO_CLOSE int directory = -1;
    int r = unix_address(path, &address, &directory);

    return r == 0 && connect(socket, (struct sockaddr *)&address, sizeof address) < 0 ? -errno : r;
}

int disk_space(int fd, DiskSpace *space) {
    struct statvfs disk;

    if (fstatvfs(fd, &disk) < 0)
        return -errno;
    *space = (DiskSpace){(int64_t)(disk.f_blocks * disk.f_frsize), (int64_t)(disk.f_bavail * disk.f_frsize)};
    return space->size > 0 ? 0 : -ENODATA;
}

int write_setting_at(int directory, const char *name, const char *format, ...) {
    AUTO_BUFFER Buffer value = {};
    AUTO_CLOSE int file = openat(directory, name, O_WRONLY | O_CLOEXEC);
    va_list arguments;

    if (file < 0)
        return -errno;
    va_start(arguments, format);
    buffer_vprintf(&value, format, arguments);
    va_end(arguments);
    return write(file, value.data, value.size) < 0 ? -errno : 0;
}

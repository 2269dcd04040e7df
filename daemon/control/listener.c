/* Checks the socket that systemd passed, or creates one and sets its permissions. */
#include "control/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/account.h"
#include "base/fd.h"
#include "base/paths.h"

int listener_inherit(char **path) {
    struct sockaddr_un address = {};
    socklen_t size = sizeof address - 1;
    int count = sd_listen_fds(true), fd = SD_LISTEN_FDS_START;

    if (count == 0)
        return -ENOENT;
    if (count != 1 || sd_is_socket_unix(fd, SOCK_STREAM, true, nullptr, 0) <= 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0 || address.sun_path[0] != '/')
        return -ENOTSOCK; /* an abstract socket is refused too, because it has no file permissions */
    *path = xstrdup(address.sun_path);
    return fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ? -errno : fd;
}

static int set_permissions(const char *path) {
    gid_t group = 0;
    bool shared =
        geteuid() == 0 && account_group_id(SYSTEM_GROUP, &group) == 0 && lchown(path, 0, group) == 0;

    return chmod(path, shared ? 0660 : 0600);
}

/* The socket is bound under a temporary name and renamed once it listens, so that a client that sees the path
 * can always connect. */
int listener_create(const char *path) {
    AUTO_FREE char *temporary = xasprintf("%s.new", path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return -errno;
    unlink(temporary);
    int r = unix_bind(fd, temporary);
    if (r == 0 &&
        (set_permissions(temporary) < 0 || listen(fd, SOMAXCONN) < 0 || rename(temporary, path) < 0))
        r = -errno;
    return r < 0 ? r : take_fd(&fd);
}

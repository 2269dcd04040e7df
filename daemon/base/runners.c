/* Lists the runners' sockets, and connects to them. */
#include "base/runners.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/fd.h"

char *runner_socket_path(const char *store, pid_t runner) {
    return xasprintf("%s/" RUNNERS_DIRECTORY "/%d.sock", store, runner);
}

static int connect_to_runner(const char *store, pid_t runner) {
    AUTO_FREE char *path = runner_socket_path(store, runner);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int r = fd < 0 ? -errno : unix_connect(fd, path);
    struct ucred peer = {};

    /* In another pid namespace, the pid would mean some other process. */
    if (r == 0 &&
        (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 || peer.pid != runner))
        r = -ESRCH;
    return r < 0 ? r : take_fd(&fd);
}

FoundRunners runners_find(const char *store) {
    AUTO_FREE char *path = xasprintf("%s/" RUNNERS_DIRECTORY, store);
    FoundRunners runners = {};
    DIR *directory = opendir(path);

    if (!directory)
        return runners;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char *suffix = nullptr;
        pid_t pid = (pid_t)strtol(entry->d_name, &suffix, 10);
        if (pid > 0 && streq(suffix, ".sock"))
            ARRAY_ADD(&runners, (FoundRunner){pid, connect_to_runner(store, pid)});
    }
    closedir(directory);
    return runners;
}

void runners_free(FoundRunners *runners) {
    ARRAY_FOR_EACH(runner, runners)
        close_fd(&runner->socket);
    ARRAY_FREE(runners);
}

size_t runners_signal(const char *store, int signal) {
    CLEANUP(runners_free) FoundRunners runners = runners_find(store);
    size_t count = 0;

    ARRAY_FOR_EACH(runner, &runners)
        count += runner->socket >= 0 && kill(runner->pid, signal) == 0;
    return count;
}

/* Connects to the daemon's socket, and explains what to do if that fails. */
#include "client/connect.h"

#include <errno.h>
#include <libgen.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/runners.h"
#include "client/autostart.h"
#include "view/terminal.h"

DaemonKind choose_daemon(const Options *options, Paths *paths) {
    DaemonChoice choice = {.socket = options->socket, .system = options->system, .user = options->user};
    DaemonKind kind = DAEMON_OWN;
    const char *problem = paths_for_client(paths, choice, &kind);

    if (problem)
        die(EX_UNAVAILABLE, "cannot tell where your daemon is: %s; name its socket with --socket", problem);
    return kind;
}

bool means_no_daemon(int error) {
    return error == -ENOENT || error == -ECONNREFUSED;
}

[[noreturn]] static void explain(DaemonKind kind, const char *path, int error) {
    static const char *const remedies[] = {
        [DAEMON_NAMED] = "start one with `wpd --dir DIR`, or check --socket and WPD_SOCKET",
        [DAEMON_SYSTEM] = "start it with `systemctl start wpd`",
        [DAEMON_OWN] = "its queue is kept, and `wpctl daemon start` or any job starts your own daemon",
    };
    struct stat socket;

    AUTO_FREE char *directory = xstrdup(path);
    size_t running =
        error == -ECONNREFUSED && kind != DAEMON_SYSTEM ? runners_signal(dirname(directory), 0) : 0;
    if (running > 0)
        die(EX_UNAVAILABLE, "no daemon is listening on %s, but %zu of its jobs still run%s; `%s%s` adopts %s",
            path, running, running == 1 ? "s" : "", kind == DAEMON_OWN ? "wpctl daemon start" : "wpd --dir ",
            kind == DAEMON_OWN ? "" : directory, running == 1 ? "it" : "them");
    if (means_no_daemon(error))
        die(EX_UNAVAILABLE, "no daemon is listening on %s; %s", path, remedies[kind]);
    if (error == -EACCES && (stat(path, &socket) < 0 || !(socket.st_mode & S_IWGRP)))
        die(EX_NOPERM,
            "you may not use %s, which is private to the user that runs it; --user means your own daemon",
            path);
    if (error == -EACCES)
        die(EX_NOPERM,
            "you may not use %s; the system's daemon is for the group " SYSTEM_GROUP
            ", so run `sudo usermod -aG " SYSTEM_GROUP
            " $USER` and log in again, or use your own daemon with --user",
            path);
    die(EX_UNAVAILABLE, "cannot connect to %s: %s", path, strerrordesc_np(-error));
}

int connect_socket(const char *path) {
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int r = fd < 0 ? -errno : unix_connect(fd, path);

    return r < 0 ? r : take_fd(&fd);
}

static int find_daemon(const Options *options, bool may_start_one, bool must_be_there) {
    CLEANUP(paths_free) Paths paths = {};
    DaemonKind kind = choose_daemon(options, &paths);
    struct ucred server;
    socklen_t size = sizeof server;

    AUTO_FREE char *stopped = must_be_there ? nullptr : xasprintf("%s" STOPPED_SUFFIX, paths.socket);
    int fd = stopped && access(stopped, F_OK) == 0 ? -ECONNREFUSED : connect_socket(paths.socket);
    if (means_no_daemon(fd) && kind == DAEMON_OWN && may_start_one)
        fd = autostart_and_connect(&paths);
    if (means_no_daemon(fd) && !must_be_there)
        return fd;
    if (fd < 0)
        explain(kind, paths.socket, fd);

    /* Check who is listening, because a call may carry the caller's environment, with its secrets. */
    if (kind != DAEMON_NAMED && (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &size) < 0 ||
                                 (server.uid != 0 && server.uid != geteuid())))
        die(EX_NOPERM, "%s is served by another user; if you trust it, name it with --socket", paths.socket);
    return fd;
}

int connect_to_daemon(const Options *options, bool may_start_one) {
    return find_daemon(options, may_start_one, true);
}

int connect_to_daemon_if_there(const Options *options) {
    return find_daemon(options, false, false);
}

bool daemon_has_socket(const Options *options) {
    CLEANUP(paths_free) Paths paths = {};

    choose_daemon(options, &paths);
    return !options->socket && !options->user && !options->system && access(paths.socket, F_OK) == 0;
}

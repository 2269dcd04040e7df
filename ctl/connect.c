#include "connect.h"

#include <errno.h>
#include <sys/socket.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"
#include "terminal.h"

typedef enum DaemonKind {
    DAEMON_NAMED,
    DAEMON_SYSTEM,
    DAEMON_USER,
} DaemonKind;

static DaemonKind choose(const Options *options, char **path) {
    const char *named =
        options->user || options->system || options->socket ? options->socket : getenv("WPD_SOCKET");
    CLEANUP(paths_free) Paths paths = {0};

    if (named && *named) {
        *path = xstrdup(named);
        return DAEMON_NAMED;
    }
    if (options->system || geteuid() == 0 || (!options->user && access(SYSTEM_CONFIG, F_OK) == 0)) {
        *path = xstrdup(SYSTEM_SOCKET);
        return DAEMON_SYSTEM;
    }
    const char *problem = paths_for_user(&paths);
    if (problem)
        die(EX_UNAVAILABLE, "cannot tell where your daemon is: %s; name its socket with --socket", problem);
    *path = TAKE(paths.socket);
    return DAEMON_USER;
}

_Noreturn static void explain(DaemonKind kind, const char *path, int error) {
    static const char *const remedies[] = {
        [DAEMON_NAMED] = "start one with `wpd --dir DIR`, or check --socket and WPD_SOCKET",
        [DAEMON_SYSTEM] = "start it with `systemctl start wpd`",
        [DAEMON_USER] = "start yours with `wpd &`",
    };

    if (error == ENOENT || error == ECONNREFUSED)
        die(EX_UNAVAILABLE, "no daemon is listening on %s; %s", path, remedies[kind]);
    if (error == EACCES)
        die(EX_NOPERM,
            "you may not use %s, which serves only the user that runs it; start your own with `wpd &` "
            "and use --user",
            path);
    die(EX_UNAVAILABLE, "cannot connect to %s: %s", path, strerrordesc_np(error));
}

int connect_to_daemon(const Options *options) {
    AUTO_FREE char *path = NULL;
    DaemonKind kind = choose(options, &path);
    struct ucred server;
    socklen_t size = sizeof server;

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int r = fd < 0 ? -errno : unix_connect(fd, path);
    if (r < 0)
        explain(kind, path, -r);

    /* The call is about to carry the caller's environment. */
    if (kind != DAEMON_NAMED && (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &size) < 0 ||
                                 (server.uid != 0 && server.uid != geteuid())))
        die(EX_NOPERM, "%s is served by another user; if you trust it, name it with --socket", path);
    return fd;
}

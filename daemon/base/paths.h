/* Where a daemon keeps its files. The daemon and its clients both use these functions, so that they agree on
 * where the socket is. */
#pragma once

#define SYSTEM_CONFIG "/etc/wpd/wpd.conf"
#define SYSTEM_GROUP "wpd"
#define SYSTEM_SOCKET "/run/wpd/wpd.sock"

/* When a socket-activated daemon is stopped, it leaves a marker file named after the socket plus this suffix.
 * Clients that are only waiting for the daemon to come back check for it, because connecting would start the
 * daemon again. */
#define STOPPED_SUFFIX ".stopped"

constexpr int CONFIG_SIZE_MAX = 1 << 20;

typedef struct Paths {
    char *config, *store, *socket;
} Paths;

void paths_for_system(Paths *paths);
void paths_for_directory(Paths *paths, const char *directory);

/* Finds the paths of the user's own daemon. Returns NULL on success, or else an error message. */
const char *paths_for_user(Paths *paths);

typedef enum DaemonKind {
    DAEMON_NAMED,
    DAEMON_SYSTEM,
    DAEMON_OWN,
} DaemonKind;

/* The command-line options that choose a daemon. If none is given, WPD_SOCKET chooses. If that is unset too,
 * the system daemon is chosen when SYSTEM_CONFIG exists, and otherwise the user's own. */
typedef struct DaemonChoice {
    const char *socket;
    bool system, user;
} DaemonChoice;

/* Finds the daemon that a client should talk to. For DAEMON_NAMED, only `paths->socket` is set. Returns NULL
 * on success, or else an error message. */
const char *paths_for_client(Paths *paths, DaemonChoice choice, DaemonKind *kind);

/* Works out the other paths of a DAEMON_NAMED from its socket, and changes `kind` if that is the system's or
 * the user's own. Returns NULL on success, or else an error message. */
const char *paths_complete(Paths *paths, DaemonKind *kind);

void paths_free(Paths *paths);

/* The caller frees the result. Returns NULL, with errno set, if `path` is relative and the working directory
 * no longer exists. */
char *absolute_path(const char *path);

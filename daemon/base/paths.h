/* Where a daemon keeps its files. */
#pragma once

#include <stdbool.h>

#define SYSTEM_CONFIG "/etc/wpd/wpd.conf"
#define SYSTEM_GROUP "wpd"
#define SYSTEM_SOCKET "/run/wpd/wpd.sock"

/* Beside a socket of systemd's while its daemon has been stopped, so that clients which only wait for it to
 * come back do not start it. */
#define STOPPED_SUFFIX ".stopped"

#define CONFIG_SIZE_MAX (1 << 20)

typedef struct Paths {
    char *config, *store, *socket;
} Paths;

void paths_for_system(Paths *paths);
void paths_for_directory(Paths *paths, const char *directory);

/* Returns NULL, or what prevents it. */
const char *paths_for_user(Paths *paths);

typedef enum DaemonKind {
    DAEMON_NAMED,
    DAEMON_SYSTEM,
    DAEMON_OWN,
} DaemonKind;

/* The options that say which daemon is meant. With none, WPD_SOCKET does, or else the system's file. */
typedef struct DaemonChoice {
    const char *socket;
    bool system, user;
} DaemonChoice;

/* Finds the daemon that a client means. Of a named one, only the socket is known. Returns NULL, or what
 * prevents it. */
const char *paths_for_client(Paths *paths, DaemonChoice choice, DaemonKind *kind);

void paths_free(Paths *paths);

/* Returns NULL, with errno set, if the working directory is needed and gone. */
char *absolute_path(const char *path);

/* Finds the daemon that the options and the environment select, and connects to it. */
#pragma once

#include "base/paths.h"
#include "cli/options.h"

/* Like paths_for_client(), but a failure ends the program. */
DaemonKind choose_daemon(const Options *options, Paths *paths);

/* Returns the connected socket, or ends the program with the cause and the next step. */
int connect_to_daemon(const Options *options, bool may_start_one);

/* Returns the connected socket, or a negative errno. */
int connect_socket(const char *path);

/* Whether a result of connect_socket() says that nothing listens there. */
bool means_no_daemon(int error);

/* Like connect_to_daemon(), but returns a negative errno if no daemon is running. */
int connect_to_daemon_if_there(const Options *options);

/* Whether WPD_SOCKET or the default selects the daemon, and its socket's file is there. The file stays while
 * a daemon restarts, cannot start or has crashed. */
bool daemon_has_socket(const Options *options);

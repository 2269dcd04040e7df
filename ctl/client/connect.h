/* Finding the daemon that is meant. */
#pragma once

#include "cli/options.h"

/* Returns the connected socket, or ends the program with the cause and the next step. */
int connect_to_daemon(const Options *options, bool may_start_one);

/* Returns the connected socket, or a negative errno. */
int connect_socket(const char *path);

/* As the first, but it returns a negative errno while there is no daemon. */
int connect_to_daemon_if_there(const Options *options);

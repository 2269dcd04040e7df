/* Obtains the daemon's listening socket, either by socket activation or by creating it. Both functions return
 * the descriptor, or a negative errno. */
#pragma once

/* Returns the socket that systemd passed, and sets `*path` to its path, which the caller frees. Returns
 * -ENOENT if systemd passed none. */
int listener_inherit(char **path);

/* Creates a socket at `path`, replacing any that a crashed daemon left. Only its owner may connect, and the
 * group wpd too if the daemon runs as root. */
int listener_create(const char *path);

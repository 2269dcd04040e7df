/* The units with which systemd runs a user's own daemon. */
#pragma once

/* Whether the user's wpd.socket is for this path, and is active or enabled. It does not start the daemon. */
bool user_unit_serves(const char *socket_path);

/* Runs `systemctl --user VERB wpd.service`, which prints its own errors. Returns whether it succeeded. */
bool user_unit_control(const char *verb);

/* Starts the user's own daemon when no service provides one. */
#pragma once

#include <sys/types.h>

#include "base/paths.h"

/* The path of the wpd that is installed beside this program, for the caller to free. */
char *daemon_program();

/* Returns a descriptor. Until it is closed, no other client starts the daemon. */
int autostart_lock(const Paths *paths);

/* The daemon's log keeps the lines of earlier daemons. The first function returns the offset at which the
 * next line will begin. The second ends the program with the last line after such an offset. */
off_t autostart_log_end(const Paths *paths);
[[noreturn]] void autostart_explain_exit(const Paths *paths, off_t from, int exit_code);

/* Returns a socket connected to the daemon. If several clients call this at once, only one starts the
 * daemon and prints a note. */
int autostart_and_connect(const Paths *paths);

/* Starts the user's own daemon when no service provides one. */
#pragma once

#include "base/paths.h"

/* Returns a socket connected to the daemon. If several clients call this at once, only one starts the
 * daemon and prints a note. */
int autostart_and_connect(const Paths *paths);

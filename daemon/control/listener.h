/* Getting a listening socket. */
#pragma once

#include <stdbool.h>

/* The one that systemd passed, with its path for the caller to free; or -ENOENT if it passed none. */
int listener_inherit(char **path);

/* A new one, in place of any that a crashed daemon left. Root's is for the group wpd too. */
int listener_create(const char *path);

/* The part of cgroup v2 that has been delegated to the daemon. Nothing else is ever written to. */
#pragma once

#include "core/settings.h"

/* Only looks, and fills in the host's controllers. Returns the tree's path for the caller to free, or NULL.
 * `declared` says that the daemon's own cgroup is delegated, even if it does not bear systemd's mark. */
char *cgroup_tree_find(bool declared, Host *host);

/* For a check outside the service: the controllers that the machine could delegate. */
void cgroup_tree_guess(Host *host);

/* Moves the daemon to a leaf and turns the controllers on. Returns the open tree, or a negative errno. */
int cgroup_tree_claim(const char *path, const Host *host);

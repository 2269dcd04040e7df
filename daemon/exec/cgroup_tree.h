/* The part of the cgroup v2 hierarchy that has been delegated to the daemon. The daemon never writes to
 * any other cgroup. */
#pragma once

#include "core/settings.h"

/* Finds the tree and fills in the host's controllers, without changing any cgroup. Returns the tree's path
 * for the caller to free, or NULL. `declared` says that the daemon's own cgroup is delegated, even if
 * systemd has not marked it so. */
char *cgroup_tree_find(bool declared, Host *host);

/* For `wpd --check`, which runs outside the service: fills in the controllers that the machine could
 * delegate. */
void cgroup_tree_guess(Host *host);

/* Moves the daemon to a leaf cgroup and enables the controllers. Returns a descriptor for the tree, or a
 * negative errno. */
int cgroup_tree_claim(const char *path, const Host *host);

/* The part of the cgroup v2 hierarchy that has been delegated to the daemon. The daemon never writes to
 * any other cgroup. */
#pragma once

#include "core/settings.h"
#include "exec/context.h"

/* The leaf of the tree in which the runners live. The cgroups of their jobs lie beside it. */
#define RUNNERS_LEAF "runners"

/* Finds the tree and fills in the host's controllers, without changing any cgroup. Returns the tree's path
 * for the caller to free, or NULL. `declared` says that the daemon's own cgroup is delegated, even if
 * systemd has not marked it so. */
char *cgroup_tree_find(bool declared, Host *host);

/* The same for a tree that is named, and that the daemon itself is outside of. */
char *cgroup_tree_find_named(const char *directory, Host *host);

/* For `wpd --check`, which runs outside the service: fills in the controllers that the machine could
 * delegate. */
void cgroup_tree_guess(Host *host);

/* The tightest limits of a cgroup and its ancestors, whoever has set them. */
typedef struct CgroupRoom {
    double cpus;         /* the quota, or 0 if there is none */
    Usec cpu_time;       /* that the cgroup with that quota has used */
    int64_t memory_left; /* counting the page cache as free; UNLIMITED if there is no limit */
} CgroupRoom;

/* Without a tree, jobs run in the daemon's own cgroup, which a `path` of NULL stands for. */
CgroupRoom cgroup_tree_read_room(const char *path);

/* Moves the calling process to a leaf, because controllers cannot be enabled in a cgroup that has processes.
 */
int cgroup_tree_enter_leaf(const char *path, const char *leaf);

/* Enables the controllers, and opens the context's `cgroup_tree` and `runner_cgroup`. If the daemon is in the
 * tree's top, it moves to a leaf first. */
int cgroup_tree_claim(const char *path, const Host *host, WorkerContext *context);

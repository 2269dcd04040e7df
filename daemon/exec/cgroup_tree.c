/* Finds the delegated cgroup, by its name or through /proc/self/cgroup, and makes its leaves. */
#include "exec/cgroup_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/kernel_text.h"

static const char *mount_point() {
    if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0)
        return "/sys/fs/cgroup";
    return access("/sys/fs/cgroup/unified/cgroup.controllers", F_OK) == 0 ? "/sys/fs/cgroup/unified"
                                                                          : nullptr;
}

static char *read_text(const char *directory, const char *name) {
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    Buffer text = {};

    read_file_at(AT_FDCWD, path, MIB, &text);
    return buffer_release(&text);
}

static void read_controllers(const char *path, Host *host) {
    AUTO_FREE char *names = read_text(path, "cgroup.controllers");

    for (char *rest = names, *name; (name = strsep(&rest, " \n"));)
        for (Controller controller = 0; controller < CONTROLLER_COUNT; controller++)
            host->controllers |= (unsigned)streq(name, controller_name(controller)) << controller;
}

void cgroup_tree_guess(Host *host) {
    const char *root = mount_point();

    if (root)
        read_controllers(root, host);
    else
        host->no_cgroup = "cgroup v2 is not mounted";
}

/* The daemon must also be the cgroup's only process. A shell in a delegated cgroup, as in a container, has
 * not delegated that cgroup to the programs that it starts. */
static bool is_delegated_to_us(const char *path) {
    AUTO_FREE char *members = read_text(path, "cgroup.procs");
    AUTO_FREE char *only_us = xasprintf("%d\n", getpid());
    char mark = 0;

    return getxattr(path, "user.delegate", &mark, 1) == 1 && mark == '1' && streq(members, only_us);
}

/* Returns NULL if cgroup v2 is not mounted. */
static char *own_cgroup() {
    AUTO_FREE char *memberships = read_text("/proc/self", "cgroup");
    const char *line = starts_with(memberships, "0::") ? memberships : strstr(memberships, "\n0::");
    const char *own = line ? strchr(line, '/') : nullptr, *root = mount_point();

    return own && root ? xasprintf("%s%.*s", root, (int)strcspn(own, "\n"), own) : nullptr;
}

char *cgroup_tree_find(bool declared, Host *host) {
    AUTO_FREE char *path = own_cgroup();

    if (!path)
        host->no_cgroup = "cgroup v2 is not mounted";
    else if ((!declared && !is_delegated_to_us(path)) || access(path, W_OK) < 0)
        host->no_cgroup =
            "no cgroup is delegated to wpd; start it with `systemctl start wpd` or `systemctl --user start wpd`";
    else
        read_controllers(path, host);
    return host->no_cgroup ? nullptr : TAKE(path);
}

char *cgroup_tree_find_named(const char *directory, Host *host) {
    AUTO_FREE char *path = realpath(directory, nullptr);
    AUTO_FREE char *control = xasprintf("%s/cgroup.subtree_control", directory);

    if (!mount_point())
        host->no_cgroup = "cgroup v2 is not mounted";
    else if (!path || access(control, W_OK) < 0)
        host->no_cgroup = "--cgroup names no cgroup that wpd may manage";
    else
        read_controllers(path, host);
    return host->no_cgroup ? nullptr : TAKE(path);
}

static void read_cpu_quota(const char *path, CgroupRoom *room) {
    AUTO_FREE char *limit = read_text(path, "cpu.max");
    char *period = nullptr;
    double quota = (double)strtoll(limit, &period, 10); /* "max" reads as 0 */
    double cpus = quota > 0 ? quota / (double)strtoll(period, nullptr, 10) : 0;

    if (cpus > 0 && (room->cpus == 0 || cpus <= room->cpus)) {
        AUTO_FREE char *stat = read_text(path, "cpu.stat");
        room->cpus = cpus;
        room->cpu_time = number_after(stat, "usage_usec ");
    }
}

/* Past memory.high nothing is killed, but everything is slowed to a crawl. */
static void read_memory_left(const char *path, const char *name, CgroupRoom *room) {
    AUTO_FREE char *limit = read_text(path, name);
    int64_t bytes = strtoll(limit, nullptr, 10);

    if (bytes > 0) {
        AUTO_FREE char *current = read_text(path, "memory.current");
        AUTO_FREE char *stat = read_text(path, "memory.stat");
        int64_t cache = number_after(stat, "\ninactive_file ") + number_after(stat, "\nactive_file ");
        room->memory_left = MIN(room->memory_left, bytes - strtoll(current, nullptr, 10) + cache);
    }
}

CgroupRoom cgroup_tree_read_room(const char *path) {
    AUTO_FREE char *at = path ? xstrdup(path) : own_cgroup();
    CgroupRoom room = {.memory_left = UNLIMITED};

    for (; at && starts_with(at, "/sys/fs/cgroup"); *strrchr(at, '/') = '\0') {
        read_cpu_quota(at, &room);
        read_memory_left(at, "memory.max", &room);
        read_memory_left(at, "memory.high", &room);
    }
    return room;
}

static int open_leaf(const char *tree, const char *leaf) {
    AUTO_FREE char *path = xasprintf("%s/%s", tree, leaf);
    int fd = mkdir(path, 0755) < 0 && errno != EEXIST ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

int cgroup_tree_enter_leaf(const char *path, const char *leaf) {
    AUTO_CLOSE int directory = open_leaf(path, leaf);

    return directory < 0 ? directory : write_setting_at(directory, "cgroup.procs", "0");
}

int cgroup_tree_claim(const char *path, const Host *host, WorkerContext *context) {
    AUTO_FREE char *own = own_cgroup();
    int tree = context->cgroup_tree = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (tree < 0)
        return -errno;
    int r = own && streq(own, path) ? cgroup_tree_enter_leaf(path, "daemon") : 0;
    for (Controller controller = 0; controller < CONTROLLER_COUNT && r == 0; controller++)
        if (host->controllers & 1U << controller)
            r = write_setting_at(tree, "cgroup.subtree_control", "+%s", controller_name(controller));
    if (r == 0)
        r = context->runner_cgroup = open_leaf(path, RUNNERS_LEAF);
    return MIN(r, 0);
}

/* wpd-keeper, the program of wpd-jobs.service.
 *
 * systemd empties a unit's cgroup whenever the unit restarts, so jobs that are to outlive the daemon need a
 * unit of their own. `wpd-keeper hold LINK` keeps that unit active, and makes LINK point to its cgroup, for
 * `wpd --cgroup LINK`. `wpd-keeper stop LINK` ends the jobs that are still there when the unit stops. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sysexits.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/fd.h"
#include "exec/cgroup_tree.h"

constexpr int SIGNAL_INTERVAL_MSEC = 50;

/* Without a cgroup there is no link, and the daemon runs the jobs in its own unit. */
static int hold(const char *link) {
    Host host = {};
    AUTO_FREE char *tree = cgroup_tree_find(true, &host);
    int r = tree ? cgroup_tree_enter_leaf(tree, "keeper") : 0;

    if (tree && r == 0 && symlink(tree, link) < 0)
        r = -errno;
    if (r < 0) {
        fprintf(stderr, "wpd-keeper: cannot offer the cgroup %s as %s: %s\n", tree, link,
                strerrordesc_np(-r));
        return EX_CANTCREAT;
    }
    prctl(PR_SET_NAME, "keeper"); /* so that `pkill wpd` spares it, as it does the runners */
    sd_notify(false, "READY=1");
    for (;;)
        pause();
}

/* Returns whether there were any. */
static bool signal_runners(const char *link) {
    AUTO_FREE char *path = xasprintf("%s/" RUNNERS_LEAF "/cgroup.procs", link);
    AUTO_BUFFER Buffer pids = {};

    if (read_file_at(AT_FDCWD, path, 64 * MIB, &pids) < 0 || pids.size == 0)
        return false;
    char *next = pids.data;
    for (pid_t pid; (pid = (pid_t)strtol(next, &next, 10)) > 0;)
        kill(pid, SIGTERM);
    return true;
}

/* Only the runners get the signal, so that each job gets SIGTERM once, from its runner. It is repeated
 * because a runner ignores it until it has noticed that its daemon is gone. */
static int stop(const char *link) {
    while (signal_runners(link))
        poll(nullptr, 0, SIGNAL_INTERVAL_MSEC);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    if (argc == 3 && streq(argv[1], "hold"))
        return hold(argv[2]);
    if (argc == 3 && streq(argv[1], "stop"))
        return stop(argv[2]);
    fputs("Usage: wpd-keeper hold|stop LINK\nIt is run by wpd-jobs.service; see wpd(8).\n", stderr);
    return EX_USAGE;
}

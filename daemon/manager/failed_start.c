/* Answers the connections that wait on the socket, with as much of the reason as each may know. */
#include "manager/failed_start.h"

#include <errno.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "control/server.h"

/* A child takes on the identity and asks the kernel, which knows about directories and ACLs too. */
static bool can_read(const Identity *identity, const char *path) {
    int status = 0;
    pid_t child = fork();

    if (child == 0) {
        bool became = setgroups(identity->groups.count, identity->groups.items) == 0 &&
                      setgid(identity->gid) == 0 && setuid(identity->uid) == 0;
        _exit(became && access(path, R_OK) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

static bool may_know_reason(int connection, const Instance *instance, Error error) {
    Peer peer = {};
    const Identity *identity = &peer.identity;
    bool may = server_read_peer(connection, &peer) == 0 &&
               (identity->uid == 0 || identity->uid == geteuid() ||
                (error == ERROR_BAD_CONFIGURATION && can_read(identity, instance->paths.config)));

    ARRAY_FREE(&peer.identity.groups);
    return may;
}

static void answer_backlog(const Instance *instance, Error error, const char *reason) {
    AUTO_FREE char *detailed = xasprintf("the daemon cannot start: %s", reason);
    const char *vague =
        error == ERROR_BAD_CONFIGURATION
            ? "the daemon cannot start, as its configuration has a mistake; `sudo wpd --check` shows it"
            : "the daemon cannot start; `sudo journalctl -u wpd` says why";

    if (instance->listener < 0)
        return;
    instance_mark_stopped(instance, true);

    /* The bound lets it exit even if clients keep coming. Those start the next daemon. */
    for (int answered = 0; answered < SOMAXCONN; answered++) {
        AUTO_CLOSE int connection =
            accept4(instance->listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (connection < 0)
            return;
        server_turn_away(connection, error, may_know_reason(connection, instance, error) ? detailed : vague);
    }
}

void failed_start_report_mistake(const Instance *instance, const char *mistake) {
    answer_backlog(instance, ERROR_BAD_CONFIGURATION, mistake);
}

void failed_start_report(const Instance *instance, const char *reason) {
    answer_backlog(instance, ERROR_START_FAILED, reason);
}

void failed_start_report_error(const Instance *instance) {
    AUTO_FREE char *reason = log_last_error();

    failed_start_report(instance, reason ? reason : "its log says why");
}

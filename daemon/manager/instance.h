/* Claiming a daemon's directory, and opening what its workers share. */
#pragma once

#include "base/paths.h"
#include "base/quota.h"
#include "core/settings.h"
#include "exec/context.h"

typedef struct Instance {
    char *program; /* the path by which it was started */
    Paths paths;
    bool directory_named, verbose;
    bool config_named; /* so it has to exist */
    Host host;
    char *cgroup_path;      /* of the delegated tree, or NULL */
    bool is_service;        /* systemd runs it */
    bool cannot_leave_jobs; /* systemd would kill the runners when the daemon exits */

    uid_t user;
    int lock;
    int listener; /* from systemd, or -1 */
    rlim_t file_limit;
    int64_t disk_size;
    Quota *quotas; /* the table in `context` */
    WorkerContext context;
    bool runs_again; /* the restart that is under way ends in instance_run_again() */
} Instance;

/* Returns -EBUSY if another daemon has it. Logs what goes wrong. */
int instance_claim(Instance *instance);
void instance_mark_stopped(const Instance *instance, bool stopped);
void instance_release(Instance *instance);

/* Returns the code to exit with in place of `exit_code`. systemd does not retry after most failures, and
 * would then end the jobs. So while jobs are running, a service fails with a code that is retried. */
int instance_exit_code(const Instance *instance, int exit_code);

/* Replaces the process with the program that is now installed, on the same files and the same cgroup. */
[[noreturn]] void instance_run_again(const Instance *instance);

/* Claiming a daemon's directory, and opening what its workers share. */
#pragma once

#include "base/paths.h"
#include "base/quota.h"
#include "core/settings.h"
#include "exec/context.h"

typedef struct Instance {
    Paths paths;
    bool config_named; /* so it has to exist */
    Host host;
    char *cgroup_path;      /* of the delegated tree, or NULL */
    bool cannot_leave_jobs; /* systemd would kill the runners when the daemon exits */

    uid_t user;
    int lock;
    int listener; /* from systemd, or -1 */
    rlim_t file_limit;
    int64_t disk_size;
    Quota *quotas; /* the table in `context` */
    WorkerContext context;
} Instance;

/* Returns -EBUSY if another daemon has it. Logs what goes wrong. */
int instance_claim(Instance *instance);
void instance_mark_stopped(const Instance *instance, bool stopped);
void instance_release(Instance *instance);

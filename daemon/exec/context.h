/* What all workers share. The main thread sets it up before the first worker starts. It never changes
 * after that, so any thread may read it. */
#pragma once

#include <sys/resource.h>

#include "base/mailbox.h"

typedef struct WorkerContext {
    Mailbox *reports; /* to the main thread */
    const char *socket_path, *store;
    int output_directory;
    int null_device;
    int runner_program; /* opened once, so that an upgrade cannot pair a new runner with this daemon */
    int runner_lock;
    int quota_table;   /* see base/quota.h */
    int cgroup_tree;   /* where the cgroups of jobs are made; -1 if none is delegated */
    int runner_cgroup; /* the leaf of that tree in which the runners live, or -1 */
    rlim_t job_file_limit;
} WorkerContext;

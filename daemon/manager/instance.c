/* Locks the store, checks who could have written to it, and waits for the last daemon's handlers to die. */
#include "manager/instance.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/runners.h"
#include "exec/cgroup_tree.h"
#include "runner/protocol.h"

/* A daemon that was just killed keeps its lock until its last write has returned. */
constexpr Usec DAEMON_LOCK_PATIENCE = SECOND;
constexpr Usec RUNNER_LOCK_PATIENCE = 10 * SECOND;
constexpr int LOCK_RETRY_MSEC = 2;

/* Above the descriptors that a runner is given, so that giving them cannot overwrite this one. */
static int open_high(const char *path, int flags) {
    AUTO_CLOSE int low = open(path, flags | O_CLOEXEC, 0600);
    int high = low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, RUNNER_LOCK_FD + 1);

    return high < 0 ? log_failure(-errno, "cannot open %s: %s", path, strerrordesc_np(errno)) : high;
}

static int open_in(const char *directory, const char *name, int flags) {
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);

    return open_high(path, flags);
}

static int lock_within(int fd, Usec patience) {
    Usec deadline = monotonic_now() + patience;

    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || monotonic_now() >= deadline)
            return errno == EWOULDBLOCK ? -EBUSY : -errno;
        poll(nullptr, 0, LOCK_RETRY_MSEC);
    }
    return 0;
}

static int make_directory(const char *path, mode_t mode) {
    mode_t mask = umask(0);
    int r = make_directories(path, mode);

    umask(mask);
    return r < 0 ? log_failure(r, "cannot make the directory %s: %s", path, strerrordesc_np(-r)) : 0;
}

static int lock_directory(Instance *instance) {
    const char *store = instance->paths.store;

    instance->lock = open_in(store, "wpd.lock", O_RDWR | O_CREAT);
    if (instance->lock < 0)
        return instance->lock;
    int r = lock_within(instance->lock, DAEMON_LOCK_PATIENCE);
    if (r == -EBUSY)
        return log_failure(
            r, "another wpd is already running in %s; use that one, or give this one a --dir of its own",
            store);
    return r < 0 ? log_failure(r, "cannot lock %s/wpd.lock: %s", store, strerrordesc_np(-r)) : 0;
}

/* The runners of the last daemon's handlers hold this lock until they have killed those. */
static int await_old_runners(Instance *instance) {
    const char *store = instance->paths.store;
    int *lock = &instance->context.runner_lock;

    *lock = open_in(store, "runners.lock", O_RDWR | O_CREAT);
    if (*lock < 0 || lock_within(*lock, RUNNER_LOCK_PATIENCE) == 0)
        return MIN(*lock, 0);

    log_warning(
        "some processes of the last daemon's handlers do not die, even of SIGKILL; going on without them");
    AUTO_FREE char *path = xasprintf("%s/runners.lock", store);
    close_fd(lock);
    unlink(path);
    *lock = open_high(path, O_RDWR | O_CREAT);
    return *lock < 0 ? *lock : lock_within(*lock, 0);
}

static int open_runner_program() {
    AUTO_FREE char *self = realpath("/proc/self/exe", nullptr);

    if (!self)
        return log_failure(-errno, "cannot read /proc/self/exe: %s; is /proc mounted?",
                           strerrordesc_np(errno));
    if (access("/proc/thread-self/children", R_OK) < 0)
        return log_failure(-ENOSYS,
                           "this kernel cannot list a process's children; it needs CONFIG_PROC_CHILDREN");
    return open_in(dirname(self), RUNNER_PROGRAM, O_PATH);
}

static void raise_file_limit(Instance *instance) {
    struct rlimit limit = {};

    getrlimit(RLIMIT_NOFILE, &limit);
    instance->context.job_file_limit = limit.rlim_cur;
    instance->file_limit = limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static int make_socket_directory(Instance *instance) {
    instance->context.socket_path = instance->paths.socket;
    AUTO_FREE char *copy = xstrdup(instance->paths.socket);
    return make_directory(dirname(copy), 0755);
}

/* Whoever can write the store chooses what runs, and as whom. */
static int check_store(Instance *instance) {
    static const char *const names[] = {"wpd.db", "wpd.db-wal", "wpd.db-journal", "output",
                                        RUNNERS_DIRECTORY};
    struct statvfs disk;
    struct stat status;

    if (instance->user == 0 && stat(instance->paths.store, &status) == 0 &&
        (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH)))
        return log_failure(-EPERM, "others than root can write to %s; give the daemon a directory of its own",
                           instance->paths.store);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", instance->paths.store, names[i]);
        if (lstat(path, &status) == 0 && status.st_uid != instance->user)
            return log_failure(
                -EPERM, "%s belongs to another user; run wpd as that user, or give it a directory of its own",
                path);
    }
    if (statvfs(instance->paths.store, &disk) == 0)
        instance->disk_size = (int64_t)(disk.f_blocks * disk.f_frsize);
    return 0;
}

static int claim_cgroup(Instance *instance) {
    if (!instance->cgroup_path)
        return 0;
    int r = cgroup_tree_claim(instance->cgroup_path, &instance->host, &instance->context);
    return r < 0
               ? log_failure(r, "cannot set up the cgroup %s: %s", instance->cgroup_path, strerrordesc_np(-r))
               : 0;
}

static int create_quotas(Instance *instance) {
    int r = instance->context.quota_table = quota_table_create();

    if (r >= 0 && !(instance->quotas = quota_table_map(r)))
        r = -errno;
    return r < 0
               ? log_failure(r, "cannot make the memory that is shared with runners: %s", strerrordesc_np(-r))
               : 0;
}

int instance_claim(Instance *instance) {
    WorkerContext *context = &instance->context;
    AUTO_FREE char *output = xasprintf("%s/output", instance->paths.store);
    AUTO_FREE char *runners = xasprintf("%s/" RUNNERS_DIRECTORY, instance->paths.store);

    instance->user = geteuid();
    context->store = instance->paths.store;
    context->quota_table = -1;
    instance->lock = context->output_directory = context->null_device = -1;
    context->runner_program = context->runner_lock = context->cgroup_tree = context->runner_cgroup = -1;
    raise_file_limit(instance);

    int r = make_directory(output, 0700);
    if (r >= 0)
        r = make_socket_directory(instance);
    if (r >= 0)
        r = check_store(instance);
    if (r >= 0)
        r = lock_directory(instance);
    if (r >= 0)
        r = make_directory(runners, 0700);
    if (r >= 0)
        r = await_old_runners(instance);
    if (r >= 0)
        r = create_quotas(instance);
    if (r >= 0)
        r = context->output_directory = open_high(output, O_RDONLY | O_DIRECTORY);
    if (r >= 0)
        r = context->null_device = open_high("/dev/null", O_RDWR);
    if (r >= 0)
        r = context->runner_program = open_runner_program();
    return r < 0 ? r : claim_cgroup(instance);
}

void instance_mark_stopped(const Instance *instance, bool stopped) {
    AUTO_FREE char *mark = xasprintf("%s" STOPPED_SUFFIX, instance->paths.socket);

    if (!stopped)
        unlink(mark);
    else if (instance->listener >= 0)
        mknod(mark, S_IFREG | 0600, 0);
}

int instance_exit_code(const Instance *instance, int exit_code) {
    const char *store = instance->paths.store;

    if (exit_code == EXIT_SUCCESS || !instance->is_service || !store || runners_signal(store, 0) == 0)
        return exit_code;
    return EX_TEMPFAIL;
}

void instance_run_again(const Instance *instance) {
    const char *argv[9] = {instance->program}, **next = argv + 1;
    struct rlimit files = {instance->context.job_file_limit, instance->file_limit};

    if (instance->directory_named)
        *next++ = "--dir", *next++ = instance->paths.store;
    if (instance->config_named)
        *next++ = "--config", *next++ = instance->paths.config;
    if (instance->cgroup_path)
        *next++ = "--cgroup", *next++ = instance->cgroup_path;
    if (instance->verbose)
        *next = "--verbose";
    setrlimit(RLIMIT_NOFILE, &files); /* the next daemon gives its jobs the soft limit that it starts with */
    execv(instance->program, (char **)argv);
    log_failure(-errno, "cannot run %s: %s", instance->program, strerrordesc_np(errno));
    log_flush();
    _exit(EX_OSERR);
}

void instance_release(Instance *instance) {
    close_fd(&instance->context.output_directory);
    close_fd(&instance->context.null_device);
    close_fd(&instance->context.quota_table);
    quota_table_unmap(&instance->quotas);
    close_fd(&instance->context.runner_program);
    close_fd(&instance->context.runner_lock);
    close_fd(&instance->context.cgroup_tree);
    close_fd(&instance->context.runner_cgroup);
    close_fd(&instance->lock);
}

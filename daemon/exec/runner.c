/* Spawns wpd-runner, and sends it requests over a socket pair. */
#include "exec/runner.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/report.h"

static int spawn_runner(const WorkerContext *context, const char *worker, int socket, pid_t *pid) {
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", context->runner_program);
    AUTO_FREE char *file_limit = xasprintf("%ju", (uintmax_t)context->job_file_limit);
    char name[] = RUNNER_PROGRAM;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t every_signal;

    /* sigfillset() leaves out the C library's internal signals, which jobs would then inherit as ignored. */
    memset(&every_signal, 0xff, sizeof every_signal);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &every_signal);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, context->null_device, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, context->null_device, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, socket, RUNNER_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&files, context->runner_lock, RUNNER_LOCK_FD);

    int error =
        posix_spawn(pid, path, &files, &attributes,
                    (char *[]){name, (char *)worker, (char *)context->store, file_limit, nullptr}, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return -error;
}

/* A runner that moves to another cgroup gets a new pid. */
static int set_up(Runner *runner, const WorkerContext *context, RunnerRequestKind serve) {
    FdList descriptors = {{context->quota_table, context->cgroup_tree, context->runner_cgroup},
                          context->runner_cgroup >= 0 ? 3 : 1};
    CLEANUP(runner_report_free) RunnerReport report = {};
    int r = runner_send(runner, (RunnerRequest){serve}, &descriptors);

    if (r == 0)
        r = runner_report_receive(runner->socket, &report);
    if (r < 0)
        return r;
    if (report.pid != runner->pid)
        TEMP_FAILURE_RETRY(waitpid(runner->pid, nullptr, 0));
    runner->pid = report.pid;
    return -report.error;
}

int runner_start(Runner *runner, const WorkerContext *context, const char *worker, RunnerRequestKind serve) {
    int ends[2];
    pid_t pid = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = ends[0];
    int r = spawn_runner(context, worker, ends[1], &pid);
    close(ends[1]);
    if (r < 0)
        return r;
    *runner = (Runner){.pid = pid, .socket = take_fd(&ours)};
    r = set_up(runner, context, serve);
    if (r < 0)
        runner_stop(runner);
    return r;
}

/* An adopted runner need not be the daemon's child, so its exit is seen by the end of its socket. Its pid is
 * known to be its own only as long as a request can be sent. */
void runner_stop(Runner *runner) {
    char unread[4 * KIB];

    if (!runner->pid)
        return;
    if (runner_send(runner, (RunnerRequest){REQUEST_EXIT}, nullptr) == 0)
        kill(runner->pid, SIGCONT);
    while (receive_some(runner->socket, unread, sizeof unread, nullptr) > 0)
        continue;
    close_fd(&runner->socket);
    TEMP_FAILURE_RETRY(waitpid(runner->pid, nullptr, 0));
    runner->pid = 0;
}

int runner_send(const Runner *runner, RunnerRequest request, const FdList *descriptors) {
    return send_all(runner->socket, &request, sizeof request, descriptors);
}

int runner_launch(const Runner *runner, StartRequest request, const StartParts *parts) {
    AUTO_BUFFER Buffer message = {};
    Slice groups = ARRAY_BYTES(parts->groups), words = slice_of(&parts->words->bytes),
          memo = slice_of(&parts->memo->bytes);

    request.descriptor_count = (uint32_t)MAX(parts->descriptors->count - request.has_lifeline, 3);
    request.groups_size = (uint32_t)groups.size;
    request.words_size = (uint32_t)words.size;
    request.memo_size = (uint32_t)memo.size;
    buffer_add(&message, &(RunnerRequest){parts->kind, .quota = parts->quota}, sizeof(RunnerRequest));
    buffer_add(&message, &request, sizeof request);
    buffer_add(&message, groups.data, groups.size);
    buffer_add(&message, words.data, words.size);
    buffer_add(&message, memo.data, memo.size);
    return send_all(runner->socket, message.data, message.size, parts->descriptors);
}

/* Spawns wpd-runner, and exchanges requests and replies with it over a socket pair. */
#include "exec/runner.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int spawn_runner(const WorkerContext *context, int socket, pid_t *pid) {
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

    int error = posix_spawn(pid, path, &files, &attributes, (char *[]){name, file_limit, NULL}, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return -error;
}

int runner_start(Runner *runner, const WorkerContext *context) {
    int ends[2];
    pid_t pid = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    int r = spawn_runner(context, theirs, &pid);
    if (r == 0)
        *runner = (Runner){.pid = pid, .socket = take_fd(&ours)};
    return r;
}

void runner_stop(Runner *runner) {
    if (!runner->pid)
        return;
    close_fd(&runner->socket);
    kill(runner->pid, SIGCONT);
    TEMP_FAILURE_RETRY(waitpid(runner->pid, NULL, 0));
    runner->pid = 0;
}

int runner_send(const Runner *runner, RunnerRequest request) {
    return send_all(runner->socket, &request, sizeof request, NULL);
}

int runner_launch(const Runner *runner, RunnerRequest request, const Words *words, const GroupArray *groups,
                  const FdList *streams) {
    AUTO_BUFFER Buffer message = {0};
    Slice group_bytes = ARRAY_BYTES(groups);

    request.descriptor_count = (uint32_t)MAX(streams->count, 3);
    request.groups_size = (uint32_t)group_bytes.size;
    request.words_size = (uint32_t)words->bytes.size;
    buffer_add(&message, &request, sizeof request);
    buffer_add(&message, group_bytes.data, group_bytes.size);
    buffer_add(&message, words->bytes.data, words->bytes.size);
    return send_all(runner->socket, message.data, message.size, streams);
}

int runner_read_reply(const Runner *runner, RunnerReply *reply) {
    return receive_all(runner->socket, reply, sizeof *reply, NULL);
}

int runner_move(Runner *runner, int cgroup) {
    RunnerReply reply = {0};
    int r = send_all(runner->socket, &(RunnerRequest){.kind = REQUEST_MOVE}, sizeof(RunnerRequest),
                     &(FdList){{cgroup}, 1});

    if (r == 0)
        r = receive_all(runner->socket, &reply, sizeof reply, NULL);
    if (r < 0 || !reply.pid)
        return r < 0 ? r : -reply.failure.error;
    TEMP_FAILURE_RETRY(waitpid(runner->pid, NULL, 0));
    runner->pid = reply.pid;
    return 0;
}

/* Opens the file as the job's user, tells the job that it may begin, and copies the pipe to the file. */
#include "runner/copier.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/pipe.h"

/* The descriptors that the copier keeps. */
enum {
    PIPE_FD = 3,
    CONTROL_FD,
    READY_FD,
};

/* It takes all that the pipe holds at once, so that lines of jobs that share the file are not mixed. After an
 * error it goes on reading, so that the job is not held up. Returns the number of bytes read. */
static ssize_t copy_chunk(int file, int *error) {
    static char chunk[64 * KIB];
    ssize_t size = read(PIPE_FD, chunk, sizeof chunk);

    if (size > 0 && !*error)
        *error = -write_all(file, chunk, (size_t)size);
    return size;
}

/* Pipes, terminals and some file systems cannot be flushed, and say so with EINVAL. */
static int flush(int file, const char *path) {
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_CLOSE int directory = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fdatasync(file) < 0 || (directory >= 0 && fsync(directory) < 0))
        return errno == EINVAL ? 0 : errno;
    return 0;
}

/* Returns an errno, or 0. */
static int copy(int file, const char *path) {
    struct pollfd events[] = {{PIPE_FD, POLLIN, 0}, {CONTROL_FD, POLLIN, 0}};
    int error = 0, left = 0;

    while (poll(events, COUNT_OF(events), -1) >= 0 && !events[1].revents)
        if (copy_chunk(file, &error) == 0)
            events[0].fd = -1;

    /* The job may have passed the pipe to an unrelated process, so only what is there now is read. */
    ioctl(PIPE_FD, FIONREAD, &left);
    for (ssize_t size = 0; left > 0 && (size = copy_chunk(file, &error)) > 0;)
        left -= (int)size;
    return error ? error : flush(file, path);
}

/* Returns the descriptor, or a negative errno. */
static int open_output(const Spawn *spawn) {
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | (spawn->request.truncates_output ? O_TRUNC : 0);
    AUTO_FREE char *copy = xstrdup(spawn->output);
    int r = make_directories(dirname(copy), 0777);

    if (r < 0)
        return r;

    int file = open(spawn->output, flags, 0666);
    return file < 0 ? -errno : file;
}

static int copier_main(const Spawn *spawn, const FdList *kept) {
    for (size_t i = 0; i < kept->count; i++)
        dup2(kept->fds[i], PIPE_FD + (int)i);
    closefrom(READY_FD + 1);

    StartFailure failure = spawn_become_user(spawn);
    int file = failure.step == STEP_NONE ? open_output(spawn) : -1;
    if (file < 0 && failure.step == STEP_NONE)
        failure = (StartFailure){STEP_OUTPUT, -file};
    write_all(READY_FD, &failure, sizeof failure);
    return file < 0 ? 0 : copy(file, spawn->output);
}

int copier_start(Copier *copier, Spawn *spawn) {
    CLEANUP(fdlist_close) FdList kept = {{-1, -1}, 2};
    int control[2];

    int r = pipe_for(spawn->request.uid, spawn->request.gid, PIPE_FROM_THEM, &kept.fds[0], &spawn->streams);
    if (r < 0)
        return r;
    FdList *streams = &spawn->streams;
    streams->fds[streams->count] = fcntl(streams->fds[streams->count - 1], F_DUPFD_CLOEXEC, 0);
    if (streams->fds[streams->count++] < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0)
        return -errno;

    AUTO_CLOSE int ours = control[0];
    kept.fds[1] = control[1];
    r = blocking_pipe_for(geteuid(), getegid(), PIPE_FROM_THEM, &spawn->output_ready, &kept);
    if (r < 0)
        return r;

    /* A child that sends no signal at its exit is left out by wait(), so ECHILD still means that no process
     * of the job is left. */
    pid_t pid = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (pid == 0)
        _exit(copier_main(spawn, &kept));
    if (pid < 0)
        return -errno;
    *copier = (Copier){pid, take_fd(&ours)};
    return 0;
}

void copier_finish(const Copier *copier) {
    shutdown(copier->control, SHUT_WR);
}

int copier_reap(Copier *copier) {
    int status = 0;

    waitpid(TAKE(copier->pid), &status, __WALL);
    close_fd(&copier->control);
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -ECANCELED;
}

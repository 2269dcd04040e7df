/* Receives a start request and clones a child, which takes on the job's descriptors, user and directory, and
 * then executes its command. */
#include "runner/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Marks the functions that run in the child, whose stack AddressSanitizer does not know about. */
#define IN_CHILD __attribute__((no_sanitize_address))

static char shell[] = "/bin/sh";

static int receive_buffer(Buffer *buffer, size_t size) {
    int r = receive_all(RUNNER_SOCKET_FD, buffer_reserve(buffer, size), size, NULL);

    buffer_resize(buffer, size);
    return r;
}

int spawn_receive(Spawn *spawn, const RunnerRequest *request, FdList *streams) {
    *spawn = (Spawn){.streams = TAKE(*streams),
                     .request = *request,
                     .parent = getpid(),
                     .search_path = "/usr/local/bin:/usr/bin:/bin"};
    AUTO_BUFFER Buffer groups = {0};
    int r = receive_buffer(&groups, request->groups_size);
    ARRAY_ADD_BYTES(&spawn->groups, slice_of(&groups));
    if (r == 0)
        r = receive_buffer(&spawn->words.bytes, request->words_size);
    if (r < 0)
        return r;

    size_t count = 0;
    FOR_EACH_WORD(word, &spawn->words)
        count++;
    spawn->vector = xcalloc(count + 2, sizeof(char *));
    spawn->arguments = spawn->vector + 1;
    spawn->environment = spawn->arguments + request->argument_count + 1;
    spawn->output = words_first(&spawn->words);
    spawn->directory = spawn->output + strlen(spawn->output) + 1;

    char **slot = spawn->vector;
    FOR_EACH_WORD(word, &spawn->words) {
        if (word == spawn->output)
            continue;
        if (slot + 1 == spawn->environment)
            slot++; /* past the NULL that ends the arguments */
        if (slot >= spawn->environment && starts_with(word, "PATH="))
            spawn->search_path = word + strlen("PATH=");
        *slot++ = (char *)word;
    }
    return 0;
}

IN_CHILD static StartFailure execute(Spawn *spawn, char *path) {
    execve(path, spawn->arguments, spawn->environment);
    if (errno == ENOEXEC) {
        /* The file is taken for a script without a #! line, and is run with /bin/sh as a shell would do. */
        spawn->vector[0] = shell;
        spawn->vector[1] = path;
        execve(shell, spawn->vector, spawn->environment);
    }
    return (StartFailure){errno == ENOENT || errno == ENOTDIR ? STEP_FIND : STEP_EXECUTE, errno};
}

/* Like execute(), but tells a missing interpreter from a missing program. The kernel gives ENOENT for
 * both. */
IN_CHILD static StartFailure execute_existing(Spawn *spawn, char *path) {
    StartFailure failure = execute(spawn, path);

    if (failure.step == STEP_FIND && access(path, F_OK) == 0)
        failure.step = STEP_INTERPRETER;
    return failure;
}

/* Searches the job's PATH for the command. execvpe() cannot be used, because it searches the runner's
 * PATH. */
IN_CHILD static StartFailure search_and_execute(Spawn *spawn) {
    static char path[PATH_MAX];
    char *name = spawn->arguments[0];
    size_t name_size = strlen(name) + 1;
    StartFailure failure = {STEP_FIND, ENOENT};

    if (strchr(name, '/'))
        return execute_existing(spawn, name);
    for (const char *entry = spawn->search_path; *name; entry++) {
        size_t length = strcspn(entry, ":");
        if (length + 2 + name_size <= sizeof path) {
            char *end = length > 0 ? mempcpy(path, entry, length) : mempcpy(path, ".", 1);
            *end = '/';
            memcpy(end + 1, name, name_size);
            /* Check with access() first, which costs a tenth as much as a failed execve(). */
            StartFailure here =
                access(path, F_OK) == 0 ? execute_existing(spawn, path) : (StartFailure){STEP_FIND, ENOENT};
            if (here.step != STEP_FIND)
                failure = here;
            if (here.step != STEP_FIND && here.error != EACCES)
                break;
        }
        entry += length;
        if (!*entry)
            break;
    }
    return failure;
}

/* Root in a user namespace may not be allowed to call setgroups(). That failure is ignored if the job runs as
 * root, which then has no groups to lose. */
IN_CHILD static bool become_user(const Spawn *spawn) {
    const RunnerRequest *request = &spawn->request;

    if (setgroups(spawn->groups.count, spawn->groups.items) < 0 && (errno != EPERM || request->uid != 0))
        return false;
    return setresgid(request->gid, request->gid, request->gid) == 0 &&
           setresuid(request->uid, request->uid, request->uid) == 0;
}

IN_CHILD static bool redirect_output(const Spawn *spawn) {
    int truncate = spawn->request.truncates_output ? O_TRUNC : 0;
    int file = open(spawn->output, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC | truncate, 0666);

    return file >= 0 && dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0;
}

IN_CHILD static StartFailure become_job(Spawn *spawn) {
    static const sigset_t no_signals;

    if (spawn->streams.count != spawn->request.descriptor_count)
        return (StartFailure){STEP_PREPARE, EMFILE};
    for (int fd = 0; fd < (int)spawn->streams.count; fd++)
        if (dup2(spawn->streams.fds[fd], fd) < 0)
            return (StartFailure){STEP_PREPARE, errno};
    if (spawn->request.changes_nice && setpriority(PRIO_PROCESS, 0, spawn->request.nice) < 0)
        return (StartFailure){STEP_PREPARE, errno};
    if (spawn->request.changes_user && !become_user(spawn))
        return (StartFailure){STEP_IDENTITY, errno};

    /* From here on the child runs as the job's user. Changing user clears the parent-death signal, so the
     * signal is set only now. */
    if (setpgid(0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != spawn->parent)
        return (StartFailure){STEP_PREPARE, errno};
    umask(spawn->request.umask);
    sigprocmask(SIG_SETMASK, &no_signals, NULL);
    if (chdir(spawn->directory) < 0)
        return (StartFailure){STEP_DIRECTORY, errno};
    if (spawn->output[0] && !redirect_output(spawn))
        return (StartFailure){STEP_OUTPUT, errno};
    return search_and_execute(spawn);
}

IN_CHILD static int child_main(void *argument) {
    Spawn *spawn = argument;

    spawn->failure = become_job(spawn);
    return EXIT_FAILURE;
}

/* The child shares the runner's memory, as after vfork(), which saves copying page tables. Unlike with
 * vfork(), the runner is not suspended, so it can still kill a child that hangs on a dead mount before its
 * exec. The two also share errno, which the runner leaves alone unless it is signalling the child. */
pid_t spawn_start(Spawn *spawn) {
    static _Alignas(16) char stack[64 * KIB];
    pid_t pid = clone(child_main, stack + sizeof stack, CLONE_VM | SIGCHLD, spawn);

    if (pid < 0) {
        spawn->failure = (StartFailure){STEP_CLONE, errno};
        return 0;
    }

    /* close a copy of the list, because the child still reads the original */
    FdList streams = spawn->streams;
    fdlist_close(&streams);
    return pid;
}

void spawn_free(Spawn *spawn) {
    ARRAY_FREE(&spawn->groups);
    words_free(&spawn->words);
    free(spawn->vector);
    *spawn = (Spawn){0};
}

/* Receives a start request and clones a child, which takes on the job's descriptors, user and directory, and
 * then executes its command. */
#include "runner/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Marks the functions that run in the child, whose stack AddressSanitizer does not know about. */
#define IN_CHILD [[gnu::no_sanitize_address]]

static char shell[] = "/bin/sh";

static int receive_buffer(int socket, Buffer *buffer, size_t size) {
    int r = receive_all(socket, buffer_reserve(buffer, size), size, nullptr);

    buffer_resize(buffer, size);
    return r;
}

/* Sharing it explicitly lets a child that has its own copy of all other memory write to it. */
static StartFailure *shared_failure() {
    static StartFailure *failure;

    if (!failure)
        failure = mmap(nullptr, sizeof *failure, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (failure == MAP_FAILED)
        abort();
    return failure;
}

int spawn_receive(Spawn *spawn, int socket, FdList *descriptors) {
    const StartRequest *request = &spawn->request;
    AUTO_BUFFER Buffer groups = {};

    *spawn = (Spawn){.output_ready = -1,
                     .parent = getpid(),
                     .failure = shared_failure(),
                     .search_path = "/usr/local/bin:/usr/bin:/bin"};
    int r = receive_all(socket, &spawn->request, sizeof spawn->request, nullptr);
    if (r == 0)
        r = receive_buffer(socket, &groups, request->groups_size);
    if (r == 0)
        r = receive_buffer(socket, &spawn->words.bytes, request->words_size);
    if (r == 0)
        r = receive_buffer(socket, &spawn->memo.bytes, request->memo_size);
    if (r < 0)
        return r;
    spawn->streams = TAKE(*descriptors);
    ARRAY_ADD_BYTES(&spawn->groups, slice_of(&groups));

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
    const StartRequest *request = &spawn->request;

    if (setgroups(spawn->groups.count, spawn->groups.items) < 0 && (errno != EPERM || request->uid != 0))
        return false;
    return setresgid(request->gid, request->gid, request->gid) == 0 &&
           setresuid(request->uid, request->uid, request->uid) == 0;
}

IN_CHILD StartFailure spawn_become_user(const Spawn *spawn) {
    if (spawn->request.changes_user && !become_user(spawn))
        return (StartFailure){STEP_IDENTITY, errno};

    /* Changing user clears the parent-death signal, so the signal is set only now. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != spawn->parent)
        return (StartFailure){STEP_PREPARE, errno};
    umask(spawn->request.umask);
    return chdir(spawn->directory) < 0 ? (StartFailure){STEP_DIRECTORY, errno} : (StartFailure){STEP_NONE};
}

IN_CHILD static StartFailure become_job(Spawn *spawn) {
    static const sigset_t no_signals;
    int64_t nice = spawn->request.kernel_limits.nice;

    if (spawn->streams.count != spawn->request.descriptor_count)
        return (StartFailure){STEP_PREPARE, EMFILE};
    for (int fd = 0; fd < (int)spawn->streams.count; fd++)
        if (dup2(spawn->streams.fds[fd], fd) < 0)
            return (StartFailure){STEP_PREPARE, errno};
    if (setpgid(0, 0) < 0 || (nice != UNLIMITED && setpriority(PRIO_PROCESS, 0, (int)nice) < 0))
        return (StartFailure){STEP_PREPARE, errno};
    sigprocmask(SIG_SETMASK, &no_signals, nullptr);

    StartFailure failure = spawn_become_user(spawn);
    if (failure.step == STEP_NONE && spawn->output_ready >= 0 &&
        read(spawn->output_ready, &failure, sizeof failure) != sizeof failure)
        return (StartFailure){STEP_OUTPUT, EPIPE};
    return failure.step == STEP_NONE ? search_and_execute(spawn) : failure;
}

IN_CHILD static int child_main(void *argument) {
    Spawn *spawn = argument;

    *spawn->failure = become_job(spawn);
    return EXIT_FAILURE;
}

/* The child shares the runner's memory, as after vfork(), which saves copying page tables. Unlike with
 * vfork(), the runner is not suspended, so it can still kill a child that hangs on a dead mount before its
 * exec. The two also share errno, which the runner does not touch in the milliseconds that an exec takes. */
alignas(16) static char child_stack[64 * KIB];

/* A child is created in its cgroup, because moving it afterwards makes the kernel wait for some
 * milliseconds. */
static struct clone_args into_cgroup(int cgroup) {
    return (struct clone_args){
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (uint64_t)cgroup};
}

static pid_t fork_into_cgroup(Spawn *spawn, int cgroup) {
    struct clone_args how = into_cgroup(cgroup);
    pid_t pid = (pid_t)syscall(SYS_clone3, &how, sizeof how);

    if (pid == 0)
        _exit(child_main(spawn));
    return pid;
}

#ifdef __x86_64__
/* The C library has no call that gives a child both a cgroup and a stack of its own, and C cannot return
 * from a system call onto another stack. */
static pid_t clone_into_cgroup(Spawn *spawn, int cgroup) {
    struct clone_args how = into_cgroup(cgroup);
    long result = SYS_clone3;

    how.flags |= CLONE_VM;
    how.stack = (uintptr_t)child_stack;
    how.stack_size = sizeof child_stack;
    __asm__ volatile("syscall\n"
                     "test %%rax, %%rax\n"
                     "jnz 1f\n"
                     "mov %[spawn], %%rdi\n" /* the child: _exit(child_main(spawn)) */
                     "call *%[main]\n"
                     "mov %%eax, %%edi\n"
                     "mov %[exit], %%eax\n"
                     "syscall\n"
                     "1:"
                     : "+a"(result)
                     : "D"(&how),
                       "S"(sizeof how), [spawn] "b"(spawn), [main] "d"(child_main), [exit] "i"(SYS_exit)
                     : "rcx", "r11", "cc", "memory");
    if (result < 0)
        errno = (int)-result;
    return (pid_t)MAX(result, -1);
}
#else
#define clone_into_cgroup fork_into_cgroup
#endif

static pid_t create_child(Spawn *spawn, int cgroup) {
    /* A kill for memory takes every process that shares the victim's. So the child gets a copy of the
     * runner's if its limit could be reached before its exec, which copies up to 6 MiB of arguments. */
    constexpr int64_t SURE_TO_REACH_EXEC = 16 * MIB;

    if (cgroup < 0)
        return clone(child_main, child_stack + sizeof child_stack, CLONE_VM | SIGCHLD, spawn);
    return spawn->request.kernel_limits.memory_max < SURE_TO_REACH_EXEC ? fork_into_cgroup(spawn, cgroup)
                                                                        : clone_into_cgroup(spawn, cgroup);
}

pid_t spawn_start(Spawn *spawn, int cgroup) {
    *spawn->failure = (StartFailure){};

    pid_t pid = create_child(spawn, cgroup);
    if (pid < 0)
        *spawn->failure = (StartFailure){STEP_CLONE, errno};
    return MAX(pid, 0);
}

void spawn_free(Spawn *spawn) {
    ARRAY_FREE(&spawn->groups);
    words_free(&spawn->words);
    words_free(&spawn->memo);
    free(spawn->vector);
    *spawn = (Spawn){};
}

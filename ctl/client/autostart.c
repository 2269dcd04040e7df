/* Spawns the user's own wpd, and waits until it listens. */
#include "client/autostart.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/fd.h"
#include "client/connect.h"
#include "view/terminal.h"

constexpr int RETRY_MSEC = 2;

static const off_t LOG_SIZE_KEPT = MIB;

/* The daemon inherits only these variables, so that it does not keep a secret that its first caller had. */
static char **daemon_environment() {
    static const char *const kept[] = {"HOME=", "XDG_CONFIG_HOME=", "XDG_STATE_HOME=", "PATH="};
    static char *variables[COUNT_OF(kept) + 1];
    size_t count = 0;

    for (char **variable = environ; *variable && count < COUNT_OF(kept); variable++)
        for (size_t i = 0; i < COUNT_OF(kept); i++)
            if (starts_with(*variable, kept[i]))
                variables[count++] = *variable;
    return variables;
}

char *daemon_program() {
    AUTO_FREE char *self = realpath("/proc/self/exe", nullptr);

    return xasprintf("%s/wpd", self ? dirname(self) : "");
}

static pid_t spawn_daemon(const char *log) {
    AUTO_FREE char *program = daemon_program();
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    pid_t pid = 0;

    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, log, O_WRONLY | O_CREAT | O_APPEND, 0600);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    int error =
        posix_spawn(&pid, program, &files, &attributes, (char *[]){program, nullptr}, daemon_environment());
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    if (error)
        die(EX_UNAVAILABLE, "no daemon is running, and %s cannot be started: %s", program,
            strerrordesc_np(error));
    return pid;
}

static char *log_path(const Paths *paths) {
    return xasprintf("%s/wpd.log", paths->store);
}

off_t autostart_log_end(const Paths *paths) {
    AUTO_FREE char *log = log_path(paths);
    struct stat status;

    return stat(log, &status) < 0 ? 0 : status.st_size;
}

/* The previous daemon's log may say why it exited, so it is kept. */
static void rotate_log(const char *log) {
    AUTO_FREE char *rotated = xasprintf("%s.old", log);

    rename(log, rotated);
}

void autostart_explain_exit(const Paths *paths, off_t from, int exit_code) {
    AUTO_FREE char *log = log_path(paths);
    Buffer text = {};
    int file = open(log, O_RDONLY | O_CLOEXEC);

    if (file >= 0 && lseek(file, from, SEEK_SET) >= 0)
        read_to_end(file, MIB, &text);
    while (text.size > 0 && text.data[text.size - 1] == '\n')
        buffer_resize(&text, text.size - 1);
    const char *last = strrchr(buffer_text(&text), '\n');
    die(exit_code, "your daemon did not start: %s",
        last            ? last + 1
        : text.size > 0 ? text.data
                        : "its log says why");
}

static bool command_says(const char *command, const char *answer) {
    char line[64] = "";
    /* NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): the command is a constant */
    FILE *output = popen(command, "re");

    if (!output)
        return false;
    bool said = fgets(line, sizeof line, output) && starts_with(line, answer);
    pclose(output);
    return said;
}

/* The daemon stays in the caller's cgroup, so it is killed if systemd removes that cgroup at logout. */
static bool logout_would_end_it() {
    AUTO_BUFFER Buffer cgroups = {};

    read_file_at(AT_FDCWD, "/proc/self/cgroup", MIB, &cgroups);
    if (strstr(buffer_text(&cgroups), "/user@"))
        return !command_says("loginctl show-user \"$(id -u)\" --property Linger --value 2>/dev/null", "yes");
    return strstr(buffer_text(&cgroups), "/session-") &&
           command_says("busctl get-property org.freedesktop.login1 /org/freedesktop/login1 "
                        "org.freedesktop.login1.Manager KillUserProcesses 2>/dev/null",
                        "b true");
}

static bool is_constrained() {
    static const int limits[] = {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_AS};
    struct rlimit limit;

    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (getrlimit(limits[i], &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
            return true;
    return getpriority(PRIO_PROCESS, 0) > 0;
}

int autostart_lock(const Paths *paths) {
    AUTO_FREE char *path = xasprintf("%s/start.lock", paths->store);
    int r = make_directories(paths->store, 0700);
    int lock = r < 0 ? -1 : open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        die(EX_UNAVAILABLE, "no daemon is running, and one cannot be started in %s: %s", paths->store,
            strerrordesc_np(r < 0 ? -r : errno));
    return lock;
}

int autostart_and_connect(const Paths *paths) {
    [[maybe_unused]] AUTO_CLOSE int lock = autostart_lock(paths);
    AUTO_FREE char *log = log_path(paths);
    int fd = connect_socket(paths->socket), status = 0;

    if (fd >= 0)
        return fd;
    signal(SIGCHLD, SIG_DFL);
    if (autostart_log_end(paths) > LOG_SIZE_KEPT)
        rotate_log(log);
    off_t log_start = autostart_log_end(paths);
    pid_t daemon = spawn_daemon(log);
    while ((fd = connect_socket(paths->socket)) < 0) {
        if (waitpid(daemon, &status, WNOHANG) != 0)
            autostart_explain_exit(paths, log_start,
                                   WIFEXITED(status) && WEXITSTATUS(status) == EX_CONFIG ? EX_CONFIG
                                                                                         : EX_UNAVAILABLE);
        poll(nullptr, 0, RETRY_MSEC);
    }
    note("started your own daemon (pid %d), which logs to %s%s%s", daemon, log,
         is_constrained() ? "; it and all its jobs have this command's nice value and ulimits" : "",
         logout_would_end_it()
             ? "; logging out will end it, so for long work run `wpctl --user daemon stop`, "
               "`loginctl enable-linger` and `systemctl --user enable --now wpd`"
             : "");
    return fd;
}

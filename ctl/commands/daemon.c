/* `wpctl daemon`: starts, stops and restarts a daemon other than the system's. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/idset.h"
#include "base/runners.h"
#include "base/version.h"
#include "client/autostart.h"
#include "client/client.h"
#include "client/connect.h"
#include "client/user_unit.h"
#include "commands/commands.h"
#include "proto/bytes.h"
#include "view/terminal.h"

constexpr int RETRY_MSEC = 5;
constexpr int SIGNAL_INTERVAL_MSEC = 50;

typedef struct Target {
    const Options *options;
    Paths paths;
    bool is_own; /* and so it is started on demand; any other was started with --dir */
    bool has_unit;
} Target;

static bool is_listening(const Target *target) {
    AUTO_CLOSE int fd = connect_socket(target->paths.socket);

    return !means_no_daemon(fd);
}

/* Unlike a connection, this test does not make systemd start the daemon. */
static bool holds_store(const Target *target) {
    AUTO_FREE char *path = xasprintf("%s/wpd.lock", target->paths.store);
    AUTO_CLOSE int lock = open(path, O_RDONLY | O_CLOEXEC);

    if (lock < 0 && (errno != ENOENT || (!target->is_own && access(target->paths.store, F_OK) < 0)))
        die(errno == EACCES ? EX_NOPERM : EX_UNAVAILABLE, "cannot look at the daemon in %s: %s",
            target->paths.store, strerrordesc_np(errno));
    return lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) < 0;
}

static json_t *get_status(const Target *target) {
    AUTO_CLIENT Client client = {target->options};

    return client_call(&client, "Status", json_object());
}

/* Takes `result`, and prints it or the text. */
static void report(const Target *target, json_t *result, const char *text) {
    if (target->options->json)
        print_json(result);
    else
        puts(text);
    json_decref(result);
}

/* Returns a pidfd for the daemon that has given this status. Its pid is believed only if the kernel reports
 * the same for the socket, which it does not if a service manager holds the socket. */
static int open_daemon_process(const Client *client, const json_t *status) {
    struct ucred peer = {};
    socklen_t size = sizeof peer;

    if (getsockopt(client->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        peer.pid != integer_of(status, "pid"))
        die(EXIT_FAILURE, "a service manager or a container runs this daemon; stop or restart it there");
    int process = (int)syscall(SYS_pidfd_open, peer.pid, 0);
    if (process < 0)
        die(EX_UNAVAILABLE, "cannot watch the daemon's process: %s", strerrordesc_np(errno));
    return process;
}

static bool exits_within(int process, int msec) {
    return poll(&(struct pollfd){process, POLLIN}, 1, msec) > 0;
}

static void control_unit(const char *verb) {
    if (!user_unit_control(verb))
        die(EX_UNAVAILABLE, "systemd could not %s your daemon; `journalctl --user -u wpd` says why", verb);
}

/* Ends the program if the installed daemon would refuse the file. It prints the mistake itself. */
static void check_configuration(const char *config) {
    AUTO_FREE char *program = daemon_program();
    posix_spawn_file_actions_t files;
    pid_t pid = 0;
    int status = 0;

    if (access(config, F_OK) < 0)
        return;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    int error = posix_spawn(&pid, program, &files, nullptr,
                            (char *[]){program, "--check", "--config", (char *)config, nullptr}, environ);
    posix_spawn_file_actions_destroy(&files);
    if (error)
        die(EX_UNAVAILABLE, "cannot run %s: %s", program, strerrordesc_np(error));
    if (waitpid(pid, &status, 0) < 0 || status != 0)
        die(EX_CONFIG, "nothing was changed; mend the configuration and try again");
}

static IdSet running_jobs(const json_t *status) {
    const json_t *pool = nullptr, *worker = nullptr;
    size_t i = 0, j = 0;
    IdSet jobs = {};

    json_array_foreach(json_object_get(status, "pools"), i, pool)
        json_array_foreach(json_object_get(pool, "workers"), j, worker)
            if (integer_of(worker, "job") > 0)
                idset_add(&jobs, integer_of(worker, "job"));
    return jobs;
}

static void start(const Target *target) {
    if (target->has_unit) {
        check_configuration(target->paths.config);
        control_unit("start");
    } else if (target->is_own) {
        close(autostart_and_connect(&target->paths));
    }
    json_auto_t *status = get_status(target);
    json_int_t pid = integer_of(status, "pid");
    AUTO_IDSET IdSet jobs = running_jobs(status);
    AUTO_FREE char *text = xasprintf("the daemon is running, with pid %lld and %" PRId64 " running job%s",
                                     pid, jobs.size, plural(jobs.size));
    report(target, json_pack("{sI}", "pid", pid), text);
}

static void terminate_daemon(const Target *target) {
    AUTO_CLIENT Client client = {target->options};
    json_auto_t *status = client_call(&client, "Status", json_object());
    AUTO_CLOSE int process = open_daemon_process(&client, status);

    client_close(&client); /* or the daemon would wait a moment for another call */
    if (syscall(SYS_pidfd_send_signal, process, SIGTERM, nullptr, 0) < 0 && errno != ESRCH)
        die(EX_NOPERM, "cannot stop the daemon: %s", strerrordesc_np(errno));
    if (!exits_within(process, 1000))
        note(
            "running jobs have stop_timeout to finish, and are then interrupted; a second `wpctl daemon stop` ends them now");
    while (!exits_within(process, -1))
        continue;
}

/* Ends the jobs that a daemon left when it crashed or got SIGUSR2, and returns how many there were. If a new
 * daemon starts meanwhile, they are its jobs. */
static size_t stop_runners(const Target *target) {
    size_t count = runners_signal(target->paths.store, SIGTERM);

    while (!holds_store(target) && runners_signal(target->paths.store, SIGTERM) > 0)
        poll(nullptr, 0, SIGNAL_INTERVAL_MSEC);
    return count;
}

static void stop(const Target *target) {
    bool was_running = holds_store(target);

    if (target->has_unit)
        control_unit("stop");
    else if (was_running)
        terminate_daemon(target);
    json_int_t left = (json_int_t)stop_runners(target);
    AUTO_FREE char *text =
        was_running || left == 0
            ? xstrdup(was_running ? "the daemon has stopped" : "no daemon was running")
            : xasprintf("no daemon was running; stopped the %lld job%s that it had left", left, plural(left));
    report(target, json_pack("{sI}", "jobs_left", left), text);
}

/* `status` is the old daemon's. */
static void check_restart(const Target *target, const json_t *status) {
    AUTO_BUFFER Buffer config = {};

    if (!flag_of(status, "can_leave_jobs"))
        die(EXIT_FAILURE,
            "the running daemon cannot leave its jobs to another; when it suits you, stop it and start it");
    bytes_from_json(json_object_get(status, "config"), &config);
    check_configuration(buffer_text(&config));

    /* Only the daemon knows whether its jobs could do with the file. One of another version may not
     * understand it. */
    if (streq(text_of(status, "version"), WPD_VERSION)) {
        AUTO_CLIENT Client client = {target->options};
        json_decref(client_call(&client, "Reload", json_object()));
    }
}

/* These two return the old daemon's status. There is none if systemd has been unable to start it. */
static json_t *restart_unit(const Target *target) {
    AUTO_CLIENT Client client = {target->options};
    CLEANUP(failure_clear) Failure failure = {};

    client_send(&client, "Status", json_object(), false, nullptr);
    json_t *status = client_try_receive(&client, &failure);
    client_close(&client);
    if (status)
        check_restart(target, status);
    else
        check_configuration(target->paths.config);
    control_unit("restart");
    return status;
}

static json_t *restart_in_place(const Target *target) {
    [[maybe_unused]] AUTO_CLOSE int lock = target->is_own ? autostart_lock(&target->paths) : -1;
    AUTO_CLIENT Client client = {target->options, .unknown_if_lost = "whether it is restarting"};
    json_t *status = client_call(&client, "Status", json_object());
    AUTO_CLOSE int process = open_daemon_process(&client, status);
    off_t log_end = autostart_log_end(&target->paths);

    check_restart(target, status);
    json_decref(client_call(&client, "RestartDaemon", json_object()));
    if (!client_await(&client, -1, 1000))
        note("waiting for the daemon to finish its work");
    while (!client_await(&client, -1, -1)) /* it hangs up after it has stopped listening */
        continue;
    while (!is_listening(target))
        if (exits_within(process, RETRY_MSEC)) {
            if (runners_signal(target->paths.store, 0) > 0)
                note("the jobs are still running, and the next daemon will adopt them");
            autostart_explain_exit(&target->paths, log_end, EX_UNAVAILABLE);
        }
    return status;
}

static void restart(const Target *target) {
    if (!target->has_unit && !is_listening(target)) {
        start(target);
        return;
    }
    json_auto_t *old = target->has_unit ? restart_unit(target) : restart_in_place(target);
    json_auto_t *new = get_status(target);
    AUTO_IDSET IdSet before = running_jobs(old);
    AUTO_IDSET IdSet after = running_jobs(new);
    json_int_t pid = integer_of(new, "pid"), kept = 0;

    FOR_EACH_ID(job, &before)
        kept += idset_contains(&after, job);
    AUTO_FREE char *text =
        xasprintf("the daemon has restarted, and %lld job%s carried on", kept, plural(kept));
    report(target, json_pack("{sI sI}", "pid", pid, "jobs_kept", kept), text);
}

/* A socket that is named may still be the system's or the user's own, as WPD_SOCKET is in a job. */
static void find_target(Target *target, const char *action) {
    DaemonKind kind = choose_daemon(target->options, &target->paths);
    const char *problem = kind == DAEMON_NAMED ? paths_complete(&target->paths, &kind) : nullptr;

    if (problem)
        die(EX_USAGE, "cannot tell where that daemon's files are: %s", problem);
    if (kind == DAEMON_SYSTEM)
        die(EX_USAGE, "that is the system's daemon, so run `sudo systemctl %s wpd`; --user means your own",
            action);
    target->is_own = kind == DAEMON_OWN;
    target->has_unit = user_unit_serves(target->paths.socket);
}

static int run(const Options *options) {
    const char *name = options->word_count == 1 ? options->words[0] : "";
    void (*action)(const Target *) = streq(name, "start")     ? start
                                     : streq(name, "stop")    ? stop
                                     : streq(name, "restart") ? restart
                                                              : nullptr;
    Target target = {options};

    if (!action)
        usage_error("give one of start, stop and restart");
    signal(SIGCHLD, SIG_DFL);
    find_target(&target, name);
    action(&target);
    paths_free(&target.paths);
    return EXIT_SUCCESS;
}

const Command command_daemon = {
    .name = "daemon",
    .arguments = "ACTION",
    .summary = "start, stop or restart your own daemon",
    .description =
        "ACTION is start, stop or restart. A restart checks wpd.conf and then runs the installed wpd anew,\n"
        "while running commands carry on. A stop gives running jobs stop_timeout to finish, and returns\n"
        "when the daemon and its jobs are gone. Queued jobs are kept. Both also work for a daemon that\n"
        "was started with `wpd --dir`. For the system's daemon, use systemctl.",
    .examples = "  wpctl daemon restart\n"
                "  wpctl --socket ~/scratch/wpd.sock daemon stop\n",
    .takes = TAKES_JSON,
    .run = run,
};

/* wpd-runner starts the jobs of one worker, and supervises their processes.
 *
 * The runner is a subreaper: whatever a job does to its session or environment, its processes remain the
 * runner's descendants, and ECHILD proves that none is left. When the runner's socket closes, as it does when
 * the daemon is killed, the runner kills all those processes. It keeps no deadlines; the daemon tells it when
 * to send which signal. */
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/process.h"
#include "base/units.h"
#include "runner/spawn.h"

/* REPLY_STARTED is delayed by this long, and left out if the job ends first. Most short jobs end before
 * anyone could ask for their pid, and each message costs the worker a wake-up. */
enum {
    ANNOUNCE_MSEC = 10
};

/* A process can fork between being listed and being killed, so killing is repeated. */
enum {
    KILL_AGAIN_MSEC = 20,
    KILL_AGAIN_MAX_MSEC = 5000,
};

static const int SPAWN_PAUSE_MAX_MSEC = 1 << 15; /* the pauses add up to about a minute */

typedef struct Runner {
    int child_events;
    bool daemon_gone; /* the socket has closed, or a request could not be handled */
    bool busy;        /* some process of the current job is left */
    pid_t command;    /* the job's main process, or 0 once it has been reaped */
    bool unannounced; /* the job has started, and no reply about it has been sent yet */
    int kill_again;   /* milliseconds until SIGKILL is repeated, or -1 */
    Spawn spawn;
    RunnerReply reply;
} Runner;

static void send_reply(Runner *runner, RunnerReplyKind kind) {
    runner->reply.kind = kind;
    runner->unannounced = false;

    /* A failure can be ignored here, because the next read notices that the socket has closed. */
    send_all(RUNNER_SOCKET_FD, &runner->reply, sizeof runner->reply, NULL);
}

static void signal_all(Runner *runner, int signal) {
    runner->reply.signalled |= runner->command != 0;
    if (signal == SIGKILL && runner->command)
        kill(-runner->command, SIGKILL); /* kills the whole group at once, so no fork can escape */
    process_signal_own_descendants(signal);
    if (signal == SIGKILL)
        runner->kill_again = MIN(MAX(2 * runner->kill_again, KILL_AGAIN_MSEC), KILL_AGAIN_MAX_MSEC);
    else
        process_signal_own_descendants(SIGCONT); /* a stopped process cannot handle the signal */
}

static void finish(Runner *runner) {
    runner->reply.failure = runner->spawn.failure;
    send_reply(runner, REPLY_FINISHED);
    spawn_free(&runner->spawn);
    runner->busy = false;
    runner->kill_again = -1;
}

/* Starts the command, and retries with growing pauses while the system is short of processes or memory.
 * Otherwise a brief shortage would fail every job in the queue. Any request from the daemon ends the
 * retries. */
static pid_t spawn_with_retries(Spawn *spawn) {
    for (int pause = 1;; pause *= 2) {
        pid_t pid = spawn_start(spawn);
        bool is_transient = !pid && (spawn->failure.error == EAGAIN || spawn->failure.error == ENOMEM);
        if (!is_transient || pause > SPAWN_PAUSE_MAX_MSEC ||
            poll(&(struct pollfd){RUNNER_SOCKET_FD, POLLIN, 0}, 1, pause))
            return pid;
        spawn->failure = (StartFailure){0};
    }
}

static void start(Runner *runner) {
    runner->busy = true;
    runner->command = spawn_with_retries(&runner->spawn);
    runner->reply = (RunnerReply){.pid = runner->command};
    runner->unannounced = true;
    if (!runner->command) {
        fdlist_close(&runner->spawn.streams);
        finish(runner);
    } else if (runner->spawn.request.announces_at_once) {
        send_reply(runner, REPLY_STARTED);
    }
}

static Usec timeval_usec(struct timeval time) {
    return time.tv_sec * SECOND + time.tv_usec;
}

static void reap(Runner *runner) {
    struct signalfd_siginfo event;
    struct rusage usage;
    bool command_ran = runner->command != 0;
    int status = 0;
    pid_t pid = 0;

    if (read(runner->child_events, &event, sizeof event) < 0 || !runner->busy)
        return;
    while ((pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
        runner->reply.cpu_usec += timeval_usec(usage.ru_utime) + timeval_usec(usage.ru_stime);
        runner->reply.peak_bytes = MAX(runner->reply.peak_bytes, usage.ru_maxrss * KIB);
        if (pid == runner->command) {
            runner->command = 0;
            runner->reply.wait_status = status;
        }
    }
    if (pid < 0)
        finish(runner);
    else if (command_ran && !runner->command)
        send_reply(runner, REPLY_LINGERING);
}

static void become_subreaper(void) {
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* Moves the runner to another cgroup by forking a successor into it and exiting. Moving a live process would
 * make the kernel wait for some milliseconds. */
static void move_to_cgroup(Runner *runner, int cgroup) {
    struct clone_args how = {.flags = CLONE_INTO_CGROUP | CLONE_PARENT, .cgroup = (uint64_t)cgroup};
    long pid = syscall(SYS_clone3, &how, sizeof how);

    if (pid == 0) {
        become_subreaper();
        return;
    }
    runner->reply =
        (RunnerReply){.kind = REPLY_STARTED, .pid = (pid_t)MAX(pid, 0), .failure = {STEP_CGROUP, errno}};
    send_all(RUNNER_SOCKET_FD, &runner->reply, sizeof runner->reply, NULL);
    if (pid > 0)
        _exit(EXIT_SUCCESS);
}

static int handle_request(Runner *runner) {
    CLEANUP(fdlist_close) FdList streams = {0};
    RunnerRequest request;

    int r = receive_all(RUNNER_SOCKET_FD, &request, sizeof request, &streams);
    if (r < 0)
        return r;
    if (request.kind == REQUEST_START) {
        r = runner->busy ? -EBUSY : spawn_receive(&runner->spawn, &request, &streams);
        if (r == 0)
            start(runner);
    } else if (request.kind == REQUEST_MOVE) {
        move_to_cgroup(runner, streams.count > 0 ? streams.fds[0] : -1);
    } else if (request.kind == REQUEST_SIGNAL_ALL && runner->busy) {
        signal_all(runner, request.signal);
    } else if (runner->command && kill(-runner->command, request.signal) < 0) {
        kill(runner->command, request.signal); /* the command has not created its process group yet */
    }
    return r;
}

static void serve(Runner *runner) {
    while (runner->busy || !runner->daemon_gone) {
        struct pollfd events[] = {{runner->child_events, POLLIN, 0},
                                  {runner->daemon_gone ? -1 : RUNNER_SOCKET_FD, POLLIN, 0}};
        int ready = poll(events, COUNT_OF(events), runner->unannounced ? ANNOUNCE_MSEC : runner->kill_again);

        if (ready == 0 && runner->unannounced) {
            send_reply(runner, REPLY_STARTED);
            continue;
        }
        if (events[0].revents)
            reap(runner);
        if (events[1].revents && handle_request(runner) < 0)
            runner->daemon_gone = true;
        if (runner->busy && (ready == 0 || (runner->daemon_gone && runner->kill_again < 0)))
            signal_all(runner, SIGKILL);
    }
}

/* The daemon raises its own limit on open files. Jobs get the one that it was started with. */
static int restore_file_limit(const char *text) {
    struct rlimit limit;
    int64_t soft = 0;

    if (parse_integer(text, 0, INT64_MAX, &soft) < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return -1;
    limit.rlim_cur = MIN((rlim_t)soft, limit.rlim_max);
    return setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int argc, char **argv) {
    sigset_t signals;

    if (argc != 2 || fcntl(RUNNER_SOCKET_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        fcntl(RUNNER_LOCK_FD, F_SETFD, FD_CLOEXEC) < 0 || restore_file_limit(argv[1]) < 0) {
        fputs(RUNNER_PROGRAM " is started by wpd, and is of no use alone.\n", stderr);
        return EX_USAGE;
    }
    /* The process name does not contain "wpd", so that the runner survives `pkill -9 wpd` and can kill the
     * job. */
    prctl(PR_SET_NAME, "job-runner");
    become_subreaper();
    closefrom(RUNNER_LOCK_FD + 1);
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);

    Runner runner = {.child_events = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), .kill_again = -1};
    if (runner.child_events < 0)
        return EX_OSERR;
    serve(&runner);

    /* Skip the exit handlers, because a leak checker's handler would not survive the daemon's SIGCONT. */
    _exit(EXIT_SUCCESS);
}

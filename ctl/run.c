#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "commands.h"
#include "jobs.h"

static int catch_signals(void) {
    static const int forwarded[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT};
    struct sigaction hangup;
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(forwarded); i++)
        sigaddset(&signals, forwarded[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&signals, SIGHUP); /* under nohup */
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* A second connection, because the first is waiting for its answer. */
static void forward(const Options *options, int64_t id, int signal) {
    AUTO_CLIENT Client client = {options};
    json_auto_t *reply =
        client_call(&client, "Signal", json_pack("{sI si}", "id", (json_int_t)id, "signal", signal));

    if (signal == SIGTSTP) {
        raise(SIGSTOP);
    } else if (!flag_of(reply, "delivered") && signal != SIGWINCH && signal != SIGCONT) {
        json_decref(client_call(&client, "Cancel", json_pack("{s[I]}", "ids", (json_int_t)id)));
        _exit(128 + signal);
    }
}

static int run(const Options *options) {
    AUTO_CLIENT Client client = {options, .unknown_if_lost = "how the job ended; it does not run any more"};
    const FdList streams = {{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, 3};

    client_send(&client, "Run", job_parameters(options), true, &streams);
    json_auto_t *receipt = client_receive(&client);
    AUTO_CLOSE int signals = catch_signals();
    note_warning(receipt);

    while (!client_await(&client, signals, -1)) {
        struct signalfd_siginfo caught;
        if (read(signals, &caught, sizeof caught) > 0)
            forward(options, integer_of(receipt, "id"), (int)caught.ssi_signo);
    }
    json_auto_t *reply = client_receive(&client);
    note_unusual_ending(json_object_get(reply, "job"));
    return job_exit_code(json_object_get(reply, "job"));
}

const Command command_run = {
    .name = "run",
    .arguments = "CMD...",
    .summary = "wait for a worker, then run a command as if it were here",
    .description =
        "Waits its turn, then runs the command on your own stdin, stdout and stderr, forwards signals\n"
        "to it, and exits as it did. The job is cancelled if wpctl or the daemon goes away.",
    .examples = "  wpctl run make -j4\n"
                "  wpctl run -p gpu python3 train.py <settings.json | tee train.log\n",
    .takes = TAKES_POOL | TAKES_JOB,
    .run = run,
};

/* `wpctl run`: runs a job on the caller's own stdin, stdout and stderr, and forwards signals to it. */
#include <fcntl.h>
#include <signal.h>
#include <sysexits.h>
#include <unistd.h>

#include "cli/signals.h"
#include "client/submission.h"
#include "commands/commands.h"
#include "proto/forwarded.h"
#include "view/jobs.h"
#include "view/output.h"

enum {
    HANDLER_CHECK_AFTER_MSEC = 2000
};

/* This uses a second connection, because the first is waiting for the job's outcome. */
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

/* When wpctl runs in the background, the job gets /dev/null. The job is outside the shell's job control,
 * so it would otherwise read what the user types at the shell. */
static int input_for_job(void) {
    pid_t foreground = tcgetpgrp(STDIN_FILENO);

    return foreground > 0 && foreground != getpgrp() ? open("/dev/null", O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
}

static int finish(const Printer *printer, const json_t *job) {
    require_written(printer);
    note_unusual_ending(job);
    return printer->incomplete ? EX_IOERR : job_exit_code(job);
}

static int follow_existing(const Options *options, int64_t id) {
    Printer printer = {{options, .waits_for_daemon = true}};
    json_auto_t *job = follow_output(&printer, id, 0);

    client_close(&printer.client);
    return finish(&printer, job);
}

static int report(Client *client) {
    json_auto_t *reply = client_receive(client);
    const json_t *job = json_object_get(reply, "job");
    Printer printer = {0};

    print_output(&printer, job);
    return finish(&printer, job);
}

static int run(const Options *options) {
    AUTO_CLIENT Client client = {options, .may_start_daemon = true,
                                 .unknown_if_lost = "how the job ended; it does not run any more"};
    const FdList streams = {{input_for_job(), STDOUT_FILENO, STDERR_FILENO}, 3};

    client_send(&client, "Run", job_parameters(options, false), true, options->payload ? NULL : &streams);
    json_auto_t *reply = receive_submission_reply(&client, true);
    note_warning(reply);
    if (flag_of(reply, "existing"))
        return follow_existing(options, integer_of(reply, "id"));

    AUTO_CLOSE int signals = signals_catch(forwarded_signals);
    for (bool told = !options->payload || text_of(reply, "warning");
         !client_await(&client, signals, told ? -1 : HANDLER_CHECK_AFTER_MSEC);) {
        int caught = signals_next(signals);
        told = told || (!caught && note_start_failure(options));
        if (caught)
            forward(options, integer_of(reply, "id"), caught);
    }
    return report(&client);
}

const Command command_run = {
    .name = "run",
    .arguments = "CMD...",
    .summary = "wait for a worker, then run a command as if it were here",
    .description =
        "Waits for a worker, then runs the command on your own stdin, stdout and stderr. Forwards\n"
        "signals to the command, and exits with its status. The job is cancelled if wpctl or the\n"
        "daemon exits. With --payload, prints the handler's result.",
    .examples = "  wpctl run make -j4\n"
                "  wpctl run -p gpu python3 train.py <settings.json | tee train.log\n"
                "  wpctl run -p thumbnails --payload '{\"path\": \"a.png\"}'\n",
    .takes = TAKES_POOL | TAKES_JOB | TAKES_PAYLOAD,
    .run = run,
};

/* The signals that `wpctl run` passes on to its job. They are the only ones that the Signal method accepts.
 * The list ends with 0. */
#pragma once

#include <signal.h>

static const int forwarded_signals[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1,
                                        SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT, 0};

/* The runner may be root, so it must not send just any signal. */
static inline bool signal_may_be_forwarded(int signal) {
    for (const int *allowed = forwarded_signals; *allowed; allowed++)
        if (signal == *allowed)
            return true;
    return false;
}

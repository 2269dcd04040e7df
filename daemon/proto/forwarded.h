/* The signals that `wpctl run` passes on to its job, and the only ones that the Signal method takes. */
#pragma once

#include <signal.h>

static const int forwarded_signals[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1,
                                        SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT, 0};

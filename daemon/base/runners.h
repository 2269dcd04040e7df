/* Finds the runners that are still alive in a store. A runner that starts commands listens on
 * STORE/runners/PID.sock, so that it can be found after its daemon has gone. */
#pragma once

#include <sys/types.h>

#include "base/array.h"

#define RUNNERS_DIRECTORY "runners"

typedef struct FoundRunner {
    pid_t pid;
    int socket; /* connected to it, or a negative errno; -ECONNREFUSED means that it was killed */
} FoundRunner;

typedef ARRAY_OF(FoundRunner) FoundRunners;

/* For the caller to free. */
char *runner_socket_path(const char *store, pid_t runner);

/* Connects to each runner's socket, without waiting for the runner. Closing the connection does it no harm.
 */
FoundRunners runners_find(const char *store);
void runners_free(FoundRunners *runners);

/* Sends a signal, which may be 0, to each runner that is alive, and returns how many there are. A runner that
 * has no daemon takes SIGTERM as the order to stop its job. */
size_t runners_signal(const char *store, int signal);

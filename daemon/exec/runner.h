/* A worker's connection to its runner, the process that starts the worker's jobs and owns them. See
 * runner/main.c. */
#pragma once

#include "base/account.h"
#include "base/fd.h"
#include "base/words.h"
#include "exec/context.h"
#include "runner/protocol.h"

typedef struct Runner {
    pid_t pid; /* 0 if there is none */
    int socket;
} Runner;

/* `serve` is REQUEST_SERVE_COMMANDS or REQUEST_SERVE_HANDLER. */
int runner_start(Runner *runner, const WorkerContext *context, const char *worker, RunnerRequestKind serve);

/* Says that the runner's last outcome is no longer needed, and waits until it has killed the remaining
 * processes and exited. */
void runner_stop(Runner *runner);

/* The parts of a job, as StartRequest describes them. */
typedef struct StartParts {
    const GroupArray *groups;
    const Words *words, *memo;
    const FdList *descriptors;
    uint32_t quota;
    RunnerRequestKind kind; /* REQUEST_START or REQUEST_START_NEXT */
} StartParts;

int runner_launch(const Runner *runner, StartRequest request, const StartParts *parts);

/* `descriptors` may be NULL. */
int runner_send(const Runner *runner, RunnerRequest request, const FdList *descriptors);

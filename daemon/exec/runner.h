/* A worker's connection to its runner, the helper process that starts the worker's jobs and makes sure
 * that none of their processes is left behind. See runner/main.c. */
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

int runner_start(Runner *runner, const WorkerContext *context);

/* Closes the socket, and waits until the runner has killed the remaining processes and exited. */
void runner_stop(Runner *runner);

/* Puts an idle runner in a cgroup, which gives it a new pid. */
int runner_move(Runner *runner, int cgroup);

/* `words` are as protocol.h describes. */
int runner_launch(const Runner *runner, RunnerRequest request, const Words *words, const GroupArray *groups,
                  const FdList *streams);
int runner_send(const Runner *runner, RunnerRequest request);
int runner_read_reply(const Runner *runner, RunnerReply *reply);

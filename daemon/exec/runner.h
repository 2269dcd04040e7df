/* A worker's end of its runner; see runner/main.c. */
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

/* Closes its socket, and waits until it has killed what is left and exited. */
void runner_stop(Runner *runner);

/* Puts an idle runner in a cgroup, which gives it a new pid. */
int runner_move(Runner *runner, int cgroup);

/* `words` are as protocol.h describes. */
int runner_launch(const Runner *runner, RunnerRequest request, const Words *words, const GroupArray *groups,
                  const FdList *streams);
int runner_send(const Runner *runner, RunnerRequest request);
int runner_read_reply(const Runner *runner, RunnerReply *reply);

/* Turns a start request into a running process. The child shares the runner's memory until it executes the
 * command. That makes starting cheap, and lets the child report a failure by writing it to the Spawn. */
#pragma once

#include "base/account.h"
#include "base/fd.h"
#include "base/words.h"
#include "runner/protocol.h"

/* The child reads this structure until it executes its program, so the runner must not change or free it
 * until the child has ended. The child writes only `failure` and the first two elements of `vector`. */
typedef struct Spawn {
    GroupArray groups;
    Words words;
    char **vector; /* a spare slot for /bin/sh, then `arguments`, then `environment` */
    const char *output, *directory, *search_path;
    char **arguments, **environment;
    FdList streams;
    RunnerRequest request;
    pid_t parent;
    StartFailure failure; /* written by the child, or by the runner if clone() fails */
} Spawn;

/* Reads the groups and words that follow a REQUEST_START, and takes over the descriptors in `streams`. */
int spawn_receive(Spawn *spawn, const RunnerRequest *request, FdList *streams);

/* Returns the child's pid, or 0 with `failure` set. It does not wait for the exec, so a later failure, such
 * as a missing program, can be read from `failure` only once the child has ended. */
pid_t spawn_start(Spawn *spawn);

void spawn_free(Spawn *spawn);

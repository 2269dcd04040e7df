/* Turns a start request into a running process. The child reports a failure by writing it to memory that it
 * shares with the runner. */
#pragma once

#include "base/account.h"
#include "base/fd.h"
#include "base/words.h"
#include "runner/protocol.h"

/* The child reads this structure until it executes its program, so the runner must not change or free it
 * until the child has ended. The child writes only `*failure` and the first two elements of `vector`. */
typedef struct Spawn {
    GroupArray groups;
    Words words, memo;
    char **vector; /* a spare slot for /bin/sh, then `arguments`, then `environment` */
    const char *output, *directory, *search_path;
    char **arguments, **environment;
    FdList streams;
    int output_ready; /* the child waits on it until its output file is open; -1 if it has none */
    StartRequest request;
    pid_t parent;
    StartFailure *failure; /* written by the child, or by the runner if it cannot make one */
} Spawn;

/* Reads the StartRequest and what follows it, and takes the descriptors. */
int spawn_receive(Spawn *spawn, int socket, FdList *descriptors);

/* Starts the child, in `cgroup` unless that is -1. Returns its pid, or 0 with `*failure` set. It does not
 * wait for the exec, so a later failure, such as a missing program, can be read only once the child has
 * ended. */
pid_t spawn_start(Spawn *spawn, int cgroup);

/* For a child of the runner: takes on the job's user, umask and directory. */
StartFailure spawn_become_user(const Spawn *spawn);

void spawn_free(Spawn *spawn);

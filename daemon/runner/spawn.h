/* Turning an request into a process. */
#pragma once

#include "base/account.h"
#include "base/fd.h"
#include "base/words.h"
#include "runner/protocol.h"

/* The child shares this memory until it executes its program, so it must last until the child has ended. */
typedef struct Spawn {
    GroupArray groups;
    Words words;
    char **vector;
    const char *output, *directory, *search_path;
    char **arguments, **environment;
    FdList streams;
    RunnerRequest request;
    pid_t parent;
    StartFailure failure; /* written by the child */
} Spawn;

/* Reads the rest of an REQUEST_START. */
int spawn_receive(Spawn *spawn, const RunnerRequest *request, FdList *streams);

/* Returns the pid, or 0 with `failure` set. It does not wait for the program to be found. */
pid_t spawn_start(Spawn *spawn);

void spawn_free(Spawn *spawn);

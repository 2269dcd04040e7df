/* The process that writes a job's --output file.
 *
 * The job prints to a pipe. If it had the file itself, `echo x >/dev/stderr` would open the file anew and
 * empty it. The runner cannot do the copying, because the file may hang, and has to be written with the
 * rights and the disk quota of the job's user. */
#pragma once

#include "runner/spawn.h"

typedef struct Copier {
    pid_t pid;   /* 0 if there is none */
    int control; /* a socket that becomes readable when the copier has exited */
} Copier;

/* Starts the copier, and appends the job's standard output and error to `spawn->streams`. The caller closes
 * the descriptors that it leaves in `spawn`. */
int copier_start(Copier *copier, Spawn *spawn);

/* Asks it to write what is in the pipe, to flush the file, and to exit. */
void copier_finish(const Copier *copier);

/* Call it once `control` is readable. Returns 0 if all output is in the file, or else a negative errno. */
int copier_reap(Copier *copier);

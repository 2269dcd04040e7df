/* Pipes between wpd ("ours") and the processes of a job or a handler ("them"). */
#pragma once

#include "base/account.h"
#include "base/fd.h"

typedef enum PipeDirection {
    PIPE_FROM_THEM,
    PIPE_TO_THEM,
} PipeDirection;

/* Creates a pipe, and appends the process's end to `theirs`. Our end does not block. */
int pipe_for(uid_t uid, gid_t gid, PipeDirection direction, int *ours, FdList *theirs);

/* The same, but ours blocks. */
int blocking_pipe_for(uid_t uid, gid_t gid, PipeDirection direction, int *ours, FdList *theirs);

/* Creates pipes that belong to the job's user. */
#include "exec/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int blocking_pipe_for(const Identity *owner, PipeDirection direction, int *ours, FdList *theirs) {
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    *ours = ends[direction == PIPE_TO_THEM];
    theirs->fds[theirs->count++] = ends[direction == PIPE_FROM_THEM];

    /* The pipe must belong to the job's user, or the job could not reopen it, for example as /dev/stderr. */
    return owner->uid != geteuid() && fchown(*ours, owner->uid, owner->gid) < 0 ? -errno : 0;
}

int pipe_for(const Identity *owner, PipeDirection direction, int *ours, FdList *theirs) {
    int r = blocking_pipe_for(owner, direction, ours, theirs);

    return r == 0 && fcntl(*ours, F_SETFL, O_NONBLOCK) < 0 ? -errno : r;
}

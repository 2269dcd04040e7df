/* Creates pipes that belong to the job's user. */
#include "base/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int blocking_pipe_for(uid_t uid, gid_t gid, PipeDirection direction, int *ours, FdList *theirs) {
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    *ours = ends[direction == PIPE_TO_THEM];
    theirs->fds[theirs->count++] = ends[direction == PIPE_FROM_THEM];

    /* The pipe must belong to the job's user, or the job could not reopen it, for example as /dev/stderr. */
    return uid != geteuid() && fchown(*ours, uid, gid) < 0 ? -errno : 0;
}

int pipe_for(uid_t uid, gid_t gid, PipeDirection direction, int *ours, FdList *theirs) {
    int r = blocking_pipe_for(uid, gid, direction, ours, theirs);

    return r == 0 && fcntl(*ours, F_SETFL, O_NONBLOCK) < 0 ? -errno : r;
}

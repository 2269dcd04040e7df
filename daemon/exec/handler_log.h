/* What a handler prints on stdout and stderr. It goes to the daemon's log, and its last lines are kept to
 * explain why the handler died. */
#pragma once

#include "base/buffer.h"
#include "base/log.h"
#include "base/units.h"

typedef struct HandlerLog {
    int pipe;
    LogSubject subject; /* with a job while the handler has only that one */

    /* Nothing is logged before this time, so that a handler that fails at every start does not fill the
     * log with the same lines. */
    Usec held_until;

    /* A handler may also fail just after it has said that it is ready. So after a failure, the next one's
     * lines are limited until this time. */
    Usec limited_until;
    LogLimit *limit;

    Buffer tail;
    size_t logged; /* how many bytes of `tail` have been logged */
} HandlerLog;

/* Returns whether anything was read. */
bool handler_log_read(HandlerLog *log);

void handler_log_release(HandlerLog *log);

/* Takes what is left in the pipe, closes it, and returns the last lines. */
Buffer handler_log_finish(HandlerLog *log);

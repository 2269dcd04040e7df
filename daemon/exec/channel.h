/* The two pipes to a handler, and the jobs that are on their way through them. */
#pragma once

#include <poll.h>

#include "core/pace.h"
#include "exec/assignment.h"
#include "exec/outline.h"

enum {
    QUESTIONS_SLOT,
    ANSWERS_SLOT,
    CHANNEL_FDS,
};

typedef struct Channel {
    int questions, answers; /* -1 once closed */
    bool ready;             /* it has written its first line */
    bool ignored;           /* it is being stopped, and its answers no longer count */
    char *protocol_error;   /* how it broke the protocol, after which it is not heard */

    List unanswered, answered; /* assignments; the caller takes the latter */
    JobId last_answered;
    bool first_is_alone; /* no other job has been in the handler with it */
    Buffer unsent, unread;
    size_t sent, searched;
    Outline overlong;   /* of the current line, once it is too long to keep */
    size_t since_first; /* bytes written from the first unanswered job on, while that is alone */
    bool widened;

    Usec paced_from; /* the last answer, or the first question after it */
    Usec took;       /* for `answered` */
    Pace pace;
    Usec nap_until;
} Channel;

/* Appends the handler's ends to `streams`. */
int channel_open(Channel *channel, const Identity *owner, FdList *streams);
void channel_close(Channel *channel);

void channel_ask(Channel *channel, List *assignments);
Usec channel_prepare(const Channel *channel, struct pollfd fds[CHANNEL_FDS]);
void channel_proceed(Channel *channel, const struct pollfd fds[CHANNEL_FDS]);

/* Reads the answers that are there. */
void channel_listen(Channel *channel);

/* After the handler's end: the one job that it must have died on, or NULL. */
Assignment *channel_culprit(const Channel *channel);

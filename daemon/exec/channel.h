/* The two pipes to a handler, and the jobs that have been sent to it.
 *
 * Several jobs may be sent before the first is answered. A handler with concurrency answers them in any
 * order, and any other in the order in which they were sent. Only the worker's thread uses a channel. */
#pragma once

#include <poll.h>

#include "core/pace.h"
#include "exec/answer.h"
#include "exec/assignment.h"
#include "exec/outline.h"

enum {
    JOBS_SLOT,
    ANSWERS_SLOT,
    CHANNEL_FDS,
};

typedef struct Channel {
    int jobs, answers; /* our ends of the pipes; -1 once closed */
    bool is_concurrent;
    Features features;
    BatchContext context;
    bool ready;           /* the handler has written its first line */
    bool ignored;         /* the handler is being stopped, and only its notes still count */
    char *protocol_error; /* how the handler broke the protocol; once set, nothing more is read */

    List unanswered, answered; /* assignments; the caller takes those in `answered` */
    List notes;                /* the caller takes them, before `answered` */
    Tree by_id;                /* the unanswered ones, if `is_indexed` */
    bool is_indexed;           /* it is concurrent, or has written a note about a prefetched job */
    size_t told_to_stop;       /* how many of the unanswered ones are */
    JobId last_answered;
    bool first_is_alone; /* no other job has been in the handler together with the first unanswered one */
    Buffer unsent, unread;
    size_t sent, searched;
    Outline overlong;   /* of the current line, once it is too long to keep */
    size_t since_first; /* bytes written from the first unanswered job on, while that is alone */
    bool widened;

    Usec paced_from; /* when the last answer came, or when the idle handler was next sent a job */
    Usec took;       /* how long the handler took for the jobs in `answered` */
    Pace pace;
    Usec nap_until;
} Channel;

/* Appends the handler's ends to `streams`. */
int channel_open(Channel *channel, const Identity *owner, bool is_concurrent, FdList *streams);
void channel_close(Channel *channel);

void channel_send(Channel *channel, List *assignments);
Usec channel_prepare(const Channel *channel, struct pollfd fds[CHANNEL_FDS]);
void channel_proceed(Channel *channel, const struct pollfd fds[CHANNEL_FDS]);

/* The job, if the handler may answer it next; or else NULL. */
Assignment *channel_answerable(const Channel *channel, JobId job);

/* Notes that the job's answer no longer counts as its own outcome. A handler that takes cancels is sent one.
 */
void channel_stop_job(Channel *channel, Assignment *assignment);

/* Reads the answers and notes that are there. */
void channel_read(Channel *channel);

/* Call this after the handler has ended. Returns the job that it must have died on, or NULL if that is not
 * certain. */
Assignment *channel_job_to_blame(const Channel *channel);

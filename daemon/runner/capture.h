/* Capturing what a job prints.
 *
 * Output is first collected in memory. Most jobs end with all of it there, and it is stored in the same
 * transaction as their outcome. Output is written to a file when it grows too large for that, or when it
 * has waited so long that a client may want to follow it. */
#pragma once

#include <poll.h>

#include "base/fd.h"
#include "base/quota.h"
#include "runner/protocol.h"
#include "runner/report.h"

typedef struct CapturedStream {
    int pipe, file;
    /* The writing end. It is kept open, or the job's exit would wake the runner an extra time, just before
     * SIGCHLD does. */
    int pipe_inlet;
    bool nonblocking, write_failed;
    int64_t checked;     /* the file's size when the free space was last looked at */
    int64_t written_out; /* the file's size when write-back was last started */
    int64_t small_reads;
    Usec rests_until; /* or 0; the pipe is not watched until then */
} CapturedStream;

typedef struct Capture {
    RunnerReport *report; /* says which attempt it is, and gets its sizes */
    Output output[STREAM_COUNT];
    int64_t lost, log_max;
    Quota *quota;
    int directory;
    CapturedStream streams[STREAM_COUNT];
    Usec spill_at;
    const char *cut_by; /* the name of the limit that cut the output, or NULL if the disk did */
} Capture;

void capture_init(Capture *capture, RunnerReport *report, int64_t log_max, Quota *quota, int directory);

/* Appends the writing ends of two new pipes to `streams`. The capture still owns them, and closes them. */
int capture_open(Capture *capture, const StartRequest *request, FdList *streams);

/* Sets the descriptors to wait for. Returns when to come back even if none is ready. */
Usec capture_prepare(const Capture *capture, struct pollfd fds[STREAM_COUNT]);

void capture_read(Capture *capture, Stream stream);
bool capture_spill_if_due(Capture *capture); /* returns whether it was due */

/* Takes what is left in the pipes, and puts the output in the report's outcome. It returns when all that
 * belongs in files is on disk. */
void capture_finish(Capture *capture);

/* Moves what the job has reserved to the table of a new daemon. */
void capture_change_quota(Capture *capture, Quota *quota);

/* Fills in the output sizes from the files of an attempt that an earlier daemon started. */
void capture_salvage(int directory, JobId job, int attempt, Outcome *outcome);

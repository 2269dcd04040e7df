/* The protocol between a worker thread and its wpd-runner process.
 *
 * The runner is installed together with the daemon, so the two exchange plain C structures over a Unix stream
 * socket. The worker sends a RunnerRequest, and the runner reports with a RunnerReply. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define RUNNER_PROGRAM "wpd-runner"

enum {
    RUNNER_SOCKET_FD = 3,

    /* The runner keeps runners.lock open until it exits, so that the next daemon can wait for that. */
    RUNNER_LOCK_FD = 4,
};

typedef enum RunnerRequestKind {
    REQUEST_START,        /* starts a job; carries the job's descriptors, in order from 0 */
    REQUEST_SIGNAL_GROUP, /* signals the command's process group, as a terminal would */
    REQUEST_SIGNAL_ALL,   /* signals every process of the job */

    /* Moves the runner to the cgroup whose directory is passed with the request. The answer is REPLY_STARTED
     * with the runner's new pid. */
    REQUEST_MOVE,
} RunnerRequestKind;

/* A REQUEST_START is followed by `groups_size` bytes of group ids, and then by `words_size` bytes of words
 * (base/words.h). The words are the output file, or an empty word if there is none; the working directory;
 * `argument_count` arguments; and the environment. */
typedef struct RunnerRequest {
    RunnerRequestKind kind;
    int signal;
    mode_t umask;
    bool changes_user, changes_nice;
    bool announces_at_once, truncates_output;
    uid_t uid;
    gid_t gid;
    int nice;
    uint32_t descriptor_count, argument_count;
    uint32_t groups_size, words_size;
} RunnerRequest;

typedef enum RunnerReplyKind {
    REPLY_STARTED,
    REPLY_LINGERING, /* the command has ended, and some of its descendants have not */
    REPLY_FINISHED,  /* no process is left */
} RunnerReplyKind;

/* The step at which starting a command failed, or STEP_NONE. */
typedef enum StartStep {
    STEP_NONE,
    STEP_CLONE,
    STEP_CGROUP,
    STEP_PREPARE,
    STEP_IDENTITY,
    STEP_DIRECTORY,
    STEP_OUTPUT,
    STEP_FIND,
    STEP_INTERPRETER,
    STEP_EXECUTE,
} StartStep;

typedef struct StartFailure {
    StartStep step;
    int error;
} StartFailure;

typedef struct RunnerReply {
    RunnerReplyKind kind;
    pid_t pid;
    int wait_status;
    bool signalled; /* REQUEST_SIGNAL_ALL came while the command still ran */
    StartFailure failure;
    int64_t cpu_usec, peak_bytes; /* over all of the job's processes */
} RunnerReply;

/* What a worker and its runner say to each other over their stream socket. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define RUNNER_PROGRAM "wpd-runner"

enum {
    RUNNER_SOCKET_FD = 3,
    RUNNER_LOCK_FD = 4, /* held until the runner exits, so that the next daemon can wait for that */
};

typedef enum RunnerRequestKind {
    REQUEST_START,        /* comes with its descriptors from 0 on */
    REQUEST_SIGNAL_GROUP, /* the command's process group, as a terminal would */
    REQUEST_SIGNAL_ALL,
    REQUEST_MOVE, /* comes with a cgroup's directory; answered by REPLY_STARTED with the runner's new pid */
} RunnerRequestKind;

/* REQUEST_START is followed by its groups, and by words: the output file or an empty one, the directory, the
 * arguments, the environment. */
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

/* The errors of io.wpd.Manager, each with the exit code that wpctl gives it. */
#pragma once

typedef enum Error {
    ERROR_BAD_COMMAND,
    ERROR_BAD_INPUT,
    ERROR_NO_SUCH_JOB,
    ERROR_NO_SUCH_POOL,
    ERROR_BAD_SIZE,
    ERROR_QUEUE_FULL,
    ERROR_OVERLOADED,
    ERROR_STORE_FAILED,
    ERROR_OUTCOME_UNKNOWN,
    ERROR_BATCH_CLOSED,
    ERROR_NOT_ALLOWED,
    ERROR_CALLER_RUNS,
    ERROR_WOULD_DEADLOCK,
    ERROR_BAD_CONFIGURATION,
    ERROR_RESTART_FAILED,
    ERROR_START_FAILED,
    ERROR_RESTARTING,
    ERROR_COUNT,
} Error;

#define RESTARTING_MESSAGE "the daemon is restarting; try again when it is back"

/* Messages that are given in more than one place. The first takes a job's id, and the second the reason. */
#define NO_SUCH_JOB_FORMAT "there is no job %" PRId64 "; `wpctl list --all` shows those there are"
#define DEADLOCK_FORMAT "this wait could never end: %s"

const char *error_name(Error error);
int error_exit_code(const char *name);

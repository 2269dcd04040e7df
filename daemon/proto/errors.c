/* The table of each error's Varlink name and exit code. */
#include "proto/errors.h"

#include <sysexits.h>

#include "proto/varlink.h"

static const struct {
    const char *name;
    int exit_code;
} errors[ERROR_COUNT] = {
    [ERROR_BAD_COMMAND] = {INTERFACE ".BadCommand", EX_USAGE},
    [ERROR_BAD_INPUT] = {INTERFACE ".BadInput", EX_DATAERR},
    [ERROR_NO_SUCH_JOB] = {INTERFACE ".NoSuchJob", EX_NOINPUT},
    [ERROR_NO_SUCH_POOL] = {INTERFACE ".NoSuchPool", EX_NOINPUT},
    [ERROR_BAD_SIZE] = {INTERFACE ".BadSize", EX_USAGE},
    [ERROR_QUEUE_FULL] = {INTERFACE ".QueueFull", EX_TEMPFAIL},
    [ERROR_OVERLOADED] = {INTERFACE ".Overloaded", EX_TEMPFAIL},
    [ERROR_STORE_FAILED] = {INTERFACE ".StoreFailed", EX_IOERR},
    [ERROR_OUTCOME_UNKNOWN] = {INTERFACE ".OutcomeUnknown", EX_SOFTWARE},
    [ERROR_BATCH_CLOSED] = {INTERFACE ".BatchClosed", EXIT_FAILURE},
    [ERROR_NOT_ALLOWED] = {INTERFACE ".NotAllowed", EX_NOPERM},
    [ERROR_CALLER_RUNS] = {INTERFACE ".CallerRuns", EX_TEMPFAIL},
    [ERROR_WOULD_DEADLOCK] = {INTERFACE ".WouldDeadlock", EX_PROTOCOL},
    [ERROR_BAD_CONFIGURATION] = {INTERFACE ".BadConfiguration", EX_CONFIG},
    [ERROR_RESTART_FAILED] = {INTERFACE ".RestartFailed", EXIT_FAILURE},
    [ERROR_START_FAILED] = {INTERFACE ".StartFailed", EX_UNAVAILABLE},
    [ERROR_RESTARTING] = {INTERFACE ".Restarting", EX_TEMPFAIL},
};

const char *error_name(Error error) {
    return errors[error].name;
}

int error_exit_code(const char *name) {
    for (Error error = 0; error < ERROR_COUNT; error++)
        if (streq(name, errors[error].name))
            return errors[error].exit_code;
    return streq(name, "org.varlink.service.InvalidParameter") ? EX_USAGE : EX_UNAVAILABLE;
}

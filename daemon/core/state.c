/* The names of the states, and the state and the text that each stop reason gives a job. */
#include "core/state.h"

static const char *const state_names[JOB_STATE_COUNT] = {
    [JOB_WAITING] = "waiting",         [JOB_QUEUED] = "queued",   [JOB_RUNNING] = "running",
    [JOB_SUCCEEDED] = "succeeded",     [JOB_FAILED] = "failed",   [JOB_TIMED_OUT] = "timed_out",
    [JOB_CANCELLED] = "cancelled",     [JOB_DROPPED] = "dropped", [JOB_SKIPPED] = "skipped",
    [JOB_INTERRUPTED] = "interrupted",
};

static const struct {
    JobState state;
    const char *reason;
} stop_reasons[] = {
    [STOP_CANCELLED] = {JOB_CANCELLED, "cancelled on request"},
    [STOP_CANCELLED_BY_ADMIN] = {JOB_CANCELLED, "cancelled by an administrator"},
    [STOP_CALLER_GONE] = {JOB_CANCELLED, "its caller went away"},
    [STOP_CALLER_CUT_OFF] = {JOB_CANCELLED, "the daemon stopped, and its caller with it"},
    [STOP_SHUTDOWN] = {JOB_INTERRUPTED, "the daemon was stopped before the job had finished"},
    [STOP_CRASH] = {JOB_INTERRUPTED, "the machine went down while the job ran, or its runner was killed"},
    [STOP_NOT_STORED] = {JOB_CANCELLED, "it could not be stored"},
    [STOP_DROPPED] = {JOB_DROPPED, "the queue was full, and a newer job took its place"},
    [STOP_TIMEOUT] = {JOB_TIMED_OUT, "it ran for longer than its timeout"},
    [STOP_STALLED] = {JOB_TIMED_OUT, "it used no CPU time and printed nothing for stall_timeout"},
    [STOP_WORKER_LOST] = {JOB_FAILED, "its worker's thread exited unexpectedly"},
    [STOP_HANDLER_LOST] = {JOB_FAILED, "its handler stopped answering, and did not die even of SIGKILL"},
    [STOP_SKIPPED] = {JOB_SKIPPED, "a job that it waited for did not succeed"},
    [STOP_WITHDRAWN] = {JOB_DROPPED, "its submitter took it back, to run it elsewhere"},
    [STOP_COPIED] = {JOB_INTERRUPTED, "it was running when this copy of the store was made"},
    [STOP_HALTED] = {JOB_CANCELLED, "its map halted at a failure"},
    [STOP_CAUSES_CRASHES] = {JOB_INTERRUPTED,
                             "the daemon or the machine went down again and again while a handler had it"},
};

const char *job_state_name(JobState state) {
    return state_names[state];
}

StateSet state_set_named(const char *name) {
    for (JobState state = 0; state < JOB_STATE_COUNT; state++)
        if (streq(name, state_names[state]))
            return STATE_BIT(state);
    return streq(name, "unsuccessful") ? STATES_UNSUCCESSFUL : 0;
}

JobState stop_reason_state(StopReason stop_reason) {
    return stop_reasons[stop_reason].state;
}

const char *stop_reason_text(StopReason stop_reason) {
    return stop_reasons[stop_reason].reason;
}

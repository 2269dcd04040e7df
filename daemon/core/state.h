/* The kinds and states of a job, and the reasons for which wpd stops one. All layers share these. Each
 * stop reason determines both the job's final state and the text that users see. */
#pragma once

#include "base/util.h"

typedef int64_t JobId;

/* What a job is, and so what its pool's workers do. The store holds these numbers. */
typedef enum JobKind {
    KIND_COMMAND, /* runs as a process of its own */
    KIND_PAYLOAD, /* goes to a handler, which is one process for all of a worker's jobs */
    KIND_COUNT,
} JobKind;

/* The store holds these numbers: add to the end, and never renumber. */
typedef enum JobState {
    JOB_WAITING,
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_SUCCEEDED,
    JOB_FAILED,
    JOB_TIMED_OUT,
    JOB_CANCELLED,
    JOB_DROPPED,
    JOB_SKIPPED,
    JOB_INTERRUPTED,
    JOB_STATE_COUNT,
} JobState;

typedef uint32_t StateSet;

#define STATE_BIT(state) ((StateSet)1 << (state))
constexpr StateSet STATES_ALL = STATE_BIT(JOB_STATE_COUNT) - 1;
constexpr StateSet STATES_UNFINISHED =
    STATE_BIT(JOB_WAITING) | STATE_BIT(JOB_QUEUED) | STATE_BIT(JOB_RUNNING);
constexpr StateSet STATES_UNSUCCESSFUL = STATES_ALL & ~STATES_UNFINISHED & ~STATE_BIT(JOB_SUCCEEDED);

constexpr StateSet STATES_UNSTARTED = STATE_BIT(JOB_WAITING) | STATE_BIT(JOB_QUEUED);
constexpr StateSet STATES_RETRIED =
    STATE_BIT(JOB_FAILED) | STATE_BIT(JOB_TIMED_OUT) | STATE_BIT(JOB_INTERRUPTED);

static inline bool state_in(JobState state, StateSet set) {
    return (STATE_BIT(state) & set) != 0;
}

const char *job_state_name(JobState state);

/* Knows each state's name, and "unsuccessful". Returns 0 for any other. */
StateSet state_set_named(const char *name);

/* Why wpd ended a job that had not ended by itself. Runners hold these numbers, so add only to the end. */
typedef enum StopReason {
    STOP_NONE,
    STOP_CANCELLED,
    STOP_CANCELLED_BY_ADMIN,
    STOP_CALLER_GONE,
    STOP_CALLER_CUT_OFF,
    STOP_SHUTDOWN,
    STOP_CRASH,
    STOP_NOT_STORED,
    STOP_DROPPED,
    STOP_TIMEOUT,
    STOP_STALLED,
    STOP_WORKER_LOST,
    STOP_HANDLER_LOST,
    STOP_SKIPPED,
    STOP_WITHDRAWN,
    STOP_HALTED,
    STOP_CAUSES_CRASHES,
    STOP_COPIED,
    STOP_REASON_COUNT,
} StopReason;

JobState stop_reason_state(StopReason stop_reason);
const char *stop_reason_text(StopReason stop_reason);

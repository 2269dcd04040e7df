/* What a runner says about its job. It sends a report whenever something has changed, and greets a new daemon
 * with one. If the job ends while there is no daemon, the runner leaves its last report in a file.
 *
 * A report begins with RUNNER_PROTOCOL, because its reader may be newer than its writer. */
#pragma once

#include "core/record.h"

/* Reports hold these numbers. */
typedef enum RunnerStage {
    RUNNER_IDLE, /* it has had no job */
    RUNNER_RUNNING,
    RUNNER_LINGERING, /* the command has ended, and some of its descendants have not */
    RUNNER_FINISHED,  /* no process is left, and the output is on disk */

    /* From version 2 on. The first is RUNNER_FINISHED, but says that the runner has started another job. In a
     * greeting, a report on that job comes next. The second gives back the job of a REQUEST_START_NEXT. */
    RUNNER_FOLLOWED,
    RUNNER_DECLINED,
} RunnerStage;

typedef struct RunnerReport {
    RunnerStage stage;
    int version; /* of the runner that has sent it */
    pid_t pid;   /* of the command; of the runner itself while it is idle */
    int error;   /* the errno for which an idle runner cannot serve, or 0 */
    JobId job;
    int attempt;

    Usec timeout, stall_timeout; /* as they were at its start, or at the last update */
    Usec ran, quiet_for; /* since it started, and since it last did something; frozen time is left out */
    int64_t filed[STREAM_COUNT]; /* bytes in its output files */
    int64_t reserved;            /* of its owner's quota */

    StopReason stop_reason;  /* why it was stopped while the command still ran */
    bool signalled;          /* it was, for whatever reason */
    bool unstarted;          /* the command could not be executed */
    bool left_scratch_files; /* its output is in `outcome`, and also in files that are no longer needed */
    Outcome outcome;         /* from RUNNER_LINGERING on */

    /* What the daemon that started the job wants the next one to know. The runner does not read it. */
    Words memo;
} RunnerReport;

void runner_report_free(RunnerReport *report);
void runner_report_encode(const RunnerReport *report, Buffer *out);

/* These return -EPROTONOSUPPORT for a later version, and -EBADMSG for anything else that is no report. */
int runner_report_decode(Slice bytes, RunnerReport *report);
int runner_report_receive(int socket, RunnerReport *report);

constexpr int64_t REPORT_SIZE_MAX = 16 * MIB;
#define REPORT_FILE_SUFFIX ".outcome"

/* Puts the report in the directory, whole or not at all, and flushes it. */
int runner_report_save(const RunnerReport *report, int directory);

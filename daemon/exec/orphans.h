/* The runners that the last daemon has left, and the outcomes that they have saved. It is used at start-up,
 * on the main thread. */
#pragma once

#include "base/idset.h"
#include "exec/runner.h"
#include "runner/report.h"

typedef struct Orphan {
    RunnerReport report;
    Runner runner; /* its pid is 0 if the job has ended and the report is from a file */
    bool is_taken;
} Orphan;

typedef struct Orphans {
    const char *store;
    ARRAY_OF(Orphan) all; /* in the order of their jobs */
    Words stale_files;    /* which may go once the store has the outcomes */

    /* No runner has been killed, and the machine has not restarted. So if no orphan has a job, then the job
     * has never reached a runner. */
    bool are_complete;
    bool is_same_boot;
} Orphans;

/* Greets each runner, and reads each saved outcome. Logs what goes wrong. */
int orphans_gather(Orphans *orphans, const char *store);

Orphan *orphans_find(const Orphans *orphans, JobId job, int attempt); /* or NULL */

/* Tells the runners that have not been taken to exit. Returns the pids of the others. */
IdSet orphans_dismiss_rest(Orphans *orphans);

/* Removes the stale files, and frees everything. Call it once the store has all that the orphans had to say.
 */
void orphans_forget(Orphans *orphans);

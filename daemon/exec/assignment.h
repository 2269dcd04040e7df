/* One attempt at a job, as a worker gets it. The main thread owns the memory. From worker_assign() until
 * REPORT_FINISHED it touches only the atomic fields, and reads `id`, `attempt`, `batch` and `item`. */
#pragma once

#include "base/fd.h"
#include "core/record.h"

typedef struct Assignment {
    JobId id;
    int attempt;
    Batch *batch;
    char *item;
    FdList streams; /* the caller's, for an attached job */

    _Atomic pid_t pid;
    atomic_bool output_reported; /* the main thread clears it to ask for another REPORT_OUTPUT */

    Outcome outcome;
    bool left_scratch_files; /* its output is in `outcome` and also in files that can go after the commit */
} Assignment;

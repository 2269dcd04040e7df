/* From a batch to what its runner is told. */
#pragma once

#include "base/fd.h"
#include "base/words.h"
#include "core/record.h"
#include "core/settings.h"
#include "runner/protocol.h"

typedef struct Launch {
    const Batch *batch;
    const char *item;
    const char *output; /* a file for stdout and stderr, or NULL */
    bool truncates_output;
    const Words *variables; /* words that replace the batch's */
    FdList streams;
    JobLimits limits;
} Launch;

/* Appends the request's words. `variables` stand in for the launch's. */
RunnerRequest launch_request(Words *words, const Launch *launch, const Words *variables);

/* Appends a list of variables, less those that `replacements` has too, and then all of that. */
void environment_merge(Words *words, const Words *variables, const Words *replacements);

/* What a process is started with, and how that is encoded for its runner. */
#pragma once

#include "base/account.h"
#include "base/fd.h"
#include "base/words.h"
#include "core/settings.h"
#include "runner/protocol.h"

/* A Launch owns nothing that it points to. */
typedef struct Launch {
    const Words *arguments, *environment;
    const Words *variables; /* replace those of the same name in `environment` */
    const char *directory;
    mode_t umask;
    const char *output; /* a file for stdout and stderr, or NULL */
    bool truncates_output;
    bool announces_at_once; /* the runner reports the pid without waiting to see if the process ends first */
    FdList streams;
    JobLimits limits;
} Launch;

/* Appends the request's words to `words`. `variables` are used in place of the launch's. */
RunnerRequest launch_request(Words *words, const Launch *launch, const Words *variables);

/* Appends those of `variables` that `replacements` does not have, and then `replacements`. */
void environment_merge(Words *words, const Words *variables, const Words *replacements);

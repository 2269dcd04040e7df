/* What a process is started with, and how that is encoded for its runner. */
#pragma once

#include "base/account.h"
#include "base/fd.h"
#include "base/words.h"
#include "core/settings.h"
#include "runner/protocol.h"

/* A Launch owns nothing that it points to. */
typedef struct Launch {
    StartRequest request; /* but for its sizes and its user, which are filled in later */
    const Words *arguments, *environment;
    const Words *variables; /* replace those of the same name in `environment` */
    const char *directory;
    const char *output; /* a file for stdout and stderr, or NULL */
    FdList descriptors;
    Words memo;
    uint32_t quota;
} Launch;

/* Appends the request's words to `words`. `variables` are used in place of the launch's. */
StartRequest launch_request(Words *words, const Launch *launch, const Words *variables);

/* Appends those of `variables` that `replacements` does not have, and then `replacements`. */
void environment_merge(Words *words, const Words *variables, const Words *replacements);

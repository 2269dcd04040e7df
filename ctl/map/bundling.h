/* The options -n and -X, which give a job several items. */
#pragma once

#include <jansson.h>

#include "cli/options.h"

/* Returns 1 without -n. Bad usage ends the program. */
int64_t items_per_job(const Options *options);

/* Adds the options to the parameters of OpenBatch. Bad usage ends the program. */
void add_bundling(json_t *parameters, const Options *options);

/* --tag, which starts each line of a job's output with its item and a tab. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "cli/options.h"

/* Bad usage ends the program. */
void tag_check_usage(const Options *options);

/* Appends what the job's lines start with on the descriptor `fd`. */
void tag_of_job(Buffer *tag, const json_t *job, int fd);

/* Writes the bytes with the tag before each line. `mid_line` says whether the first goes on with an earlier
 * line, and is updated. Returns 0 or a negative errno. */
int tag_write(int fd, Slice tag, Slice bytes, bool *mid_line);

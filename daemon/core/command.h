/* What a batch and an item come to. */
#pragma once

#include "core/record.h"
#include "template/template.h"

static inline Template batch_template(const Batch *batch) {
    return (Template){&batch->words, batch->shell, batch->mode == BATCH_MAPPED, batch->colsep};
}

/* The command or the start of the payload, as one printable line. */
char *command_describe(const Batch *batch, const char *item);

/* Where the job's output goes, or NULL if it is kept. */
char *command_output_path(const Batch *batch, JobId job);

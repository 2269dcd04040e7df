/* Derives a job's description and output path. The jobs of a batch share one template and differ only in
 * their items and ids, so these are computed when needed. */
#pragma once

#include "core/record.h"
#include "template/template.h"

static inline Template batch_template(const Batch *batch) {
    return (Template){&batch->words, batch->shell, batch->mode == BATCH_MAPPED, batch->colsep};
}

/* The job's command, or the start of its payload, as one printable line. */
char *command_describe(const Batch *batch, const char *item);

/* The file that the submitter chose for the job's output, or NULL if the daemon keeps the output. */
char *command_output_path(const Batch *batch, JobId job);

/* Whether each job has an item in the store: its line of a map's input, or its payload. */
bool batch_has_items(const Batch *batch);
